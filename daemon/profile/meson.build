sources += files(
  'event.c',
  'importer.c',
  'labels.c',
  'profile.c',
  'select.c',
)
