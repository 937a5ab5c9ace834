sources += files(
  'answer.c',
  'kallsyms.c',
  'kernel_names.c',
  'lexicon.c',
)
