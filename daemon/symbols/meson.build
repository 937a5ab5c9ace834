sources += files(
  'answer.c',
  'kallsyms.c',
  'lexicon.c',
)
