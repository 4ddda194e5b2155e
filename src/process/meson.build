sources += files(
  'jit/image.c',
  'jit/jit.c',
  'jit/parse.c',
  'jit/source.c',
  'jit/table.c',
  'machine.c',
  'space.c',
  'span.c',
)
