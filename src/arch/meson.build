sources += files(
  'arch.c',
  'constants.c',
  'syscalls.c',
)
