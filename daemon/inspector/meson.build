sources += files(
  'frame_names.c',
)
