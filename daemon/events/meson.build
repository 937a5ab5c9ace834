sources += files(
  'counters.c',
  'functions.c',
  'prober.c',
  'source.c',
  'table.c',
  'tracepoints.c',
  'uprobe.c',
  'waits.c',
)
