sources += files(
  'branches.c',
  'breakpoint.c',
  'event.c',
  'lookup.c',
  'modifiers.c',
  'names.c',
  'parse.c',
  'pmu.c',
  'probe_spec.c',
  'terms.c',
  'vendor.c',
)
