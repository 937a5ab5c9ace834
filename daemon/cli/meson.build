sources += files(
  'top_screen.c',
  'top_table.c',
  'top_view.c',
)
