sources += files(
  'array.c',
  'buffer.c',
  'file.c',
  'hash.c',
  'hashmap.c',
  'intern.c',
  'log.c',
  'problem.c',
  'text.c',
  'thread.c',
)
