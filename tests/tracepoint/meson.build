suites += {
  'tracepoint': executable(
    'test-tracepoint',
    'formats.c',
    'live.c',
    '../event/sampler.c',
    dependencies: harness_dep,
  ),
}
