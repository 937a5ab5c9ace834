sources += files(
  'batch.c',
  'compress.c',
  'folded.c',
  'format.c',
  'html.c',
  'json.c',
  'otlp.c',
  'pprof_read.c',
  'pprof_write.c',
  'protobuf.c',
  'sample_type.c',
  'spelling.c',
  'summary.c',
  'tables.c',
)
subdir('page')
