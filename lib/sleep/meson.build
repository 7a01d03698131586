lib_sources += files(
  'estimate/classes.c',
  'estimate/estimator.c',
  'estimate/match.c',
  'estimate/population.c',
  'estimate/settle.c',
  'join.c',
  'results.c',
  'roles.c',
  'thread.c',
  'threads.c',
  'waker.c',
  'whole.c',
)
