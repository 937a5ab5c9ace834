sources += files(
  'memory.c',
  'table.c',
)
