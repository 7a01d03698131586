# Lets a test see and rewrite what goes to perf_event_open, to stand in for a PMU.
intercept_dep = declare_dependency(sources: 'intercept.c', link_args: '-Wl,--wrap=syscall')

suites += {
  'event': executable(
    'test-event',
    'builders.c',
    'control.c',
    'counters.c',
    'descendants.c',
    'drivers.c',
    'hardware.c',
    'hybrid.c',
    'names.c',
    'probes.c',
    'refusals.c',
    'sampler.c',
    'sysfs.c',
    c_args: '-fno-omit-frame-pointer',
    dependencies: [harness_dep, intercept_dep],
  ),
}
