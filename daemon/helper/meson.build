sources += files(
  'downloader_main.c',
  'inspector.c',
  'opener.c',
  'opener_files.c',
  'opener_processes.c',
  'sandbox.c',
  'session_files.c',
  'session_processes.c',
)
