sources += files(
  'downloader_main.c',
  'inspector.c',
  'protocol.c',
  'sandbox.c',
  'session_files.c',
  'session_processes.c',
)
