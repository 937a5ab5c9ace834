sources += files(
  'downloader.c',
)
