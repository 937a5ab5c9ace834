sources += files(
  'daemon.c',
  'engine.c',
  'feed.c',
  'loop.c',
  'privileges.c',
  'session.c',
  'status.c',
)
