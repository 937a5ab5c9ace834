sources += files(
  'answer.c',
  'catalog.c',
  'kallsyms.c',
)
