sources += files(
  'batch_file.c',
  'history.c',
  'scan.c',
  'store.c',
)
