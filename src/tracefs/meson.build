sources += files(
  'dynamic.c',
  'format.c',
  'format_data.c',
  'format_expression.c',
  'format_layout.c',
  'format_parser.c',
  'format_print.c',
  'temporary.c',
  'tracefs.c',
)
