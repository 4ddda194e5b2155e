api_sources = files(
  'error.c',
  'events.c',
  'frames.c',
  'rings.c',
  'sample.c',
  'source.c',
  'target.c',
)
