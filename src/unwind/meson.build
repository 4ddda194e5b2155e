sources += files(
  'calls.c',
  'expression.c',
  'rule.c',
  'rules.c',
  'unwind.c',
)
