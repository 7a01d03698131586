# A sanitizer would add page faults and a thread of its own.
executable(
  'subject',
  'subject.c',
  c_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
  dependencies: dependency('threads'),
)

suites += {
  'capture': executable('test-capture', 'attach.c', 'records.c', 'rig.c', 'spawn.c', dependencies: harness_dep),
}
