lib_sources += files(
  'outside.c',
  'perf/events.c',
  'perf/pace.c',
  'perf/source.c',
  'proc.c',
  'trace.c',
  'tracer.c',
)
subdir('bpf')
