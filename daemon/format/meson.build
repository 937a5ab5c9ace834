sources += files(
  'html.c',
  'json.c',
)
subdir('page')
