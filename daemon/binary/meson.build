sources += files(
  'binaries.c',
  'client.c',
  'downloader.c',
  'opening.c',
  'sweep.c',
)
