sources += files(
  'available.c',
  'catalog.c',
  'cpu_time.c',
  'formula.c',
  'literals.c',
  'metric.c',
  'rates.c',
  'switches.c',
  'table.c',
  'tally.c',
)
embedded += files(
  'metrics.json',
)
