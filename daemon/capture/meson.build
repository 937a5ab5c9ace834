sources += files(
  'kernel_tables.c',
  'sampler.c',
  'selection.c',
)
