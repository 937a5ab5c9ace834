sources += files(
  'access.c',
  'family.c',
  'guard.c',
  'maps.c',
  'worker.c',
)
