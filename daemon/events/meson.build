sources += files(
  'counters.c',
  'table.c',
)
