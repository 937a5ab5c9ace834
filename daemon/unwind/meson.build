sources += files(
  'arena.c',
  'cold.c',
)
