sources += files(
  'call_summary.c',
  'calls.c',
  'descriptor_calls.c',
  'descriptors.c',
  'kmem.c',
  'latency.c',
  'sched.c',
  'stack.c',
  'tracepoints.c',
)
