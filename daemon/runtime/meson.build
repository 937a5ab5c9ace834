sources += files(
  'loops.c',
  'memory.c',
  'python/layout.c',
  'python/lines.c',
  'python/python.c',
  'python/qualify.c',
  'python/reader.c',
  'script_cache.c',
  'table.c',
)
