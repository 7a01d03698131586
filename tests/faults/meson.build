suites += {
  'faults': executable(
    'test-faults',
    ['capture.c', 'event.c', 'file.c', 'inject.c', 'profile.c', 'sleep.c', 'sweep.c'],
    dependencies: harness_dep,
  ),
}

# A sanitizer's start-up would add thousands of page faults to each run.
executable('faults-target', 'target.c', c_args: '-fno-sanitize=all', link_args: '-fno-sanitize=all')
