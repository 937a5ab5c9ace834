sources += files(
  'kernel_tables.c',
  'kernel_types.c',
  'sampler.c',
  'selection.c',
)
