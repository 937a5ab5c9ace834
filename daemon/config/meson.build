sources += files(
  'address.c',
  'field.c',
  'flags.c',
  'moment.c',
  'nearest.c',
  'quantity.c',
  'rules.c',
  'settings.c',
  'show.c',
  'table.c',
  'yaml_file.c',
)
