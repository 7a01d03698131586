# A sanitizer would add page faults and a thread of its own.
executable(
  'subject',
  'subject.c',
  c_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
  dependencies: dependency('threads'),
)

capture_rig = files('rig.c')

suites += {
  'capture': executable(
    'test-capture',
    'attach.c',
    'limits.c',
    'races.c',
    'records.c',
    'spawn.c',
    capture_rig,
    dependencies: harness_dep,
  ),
}
