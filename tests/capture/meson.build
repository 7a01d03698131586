executable('subject', 'subject.c', dependencies: dependency('threads'))

suites += {
  'capture': executable('test-capture', 'attach.c', 'records.c', 'rig.c', 'spawn.c', dependencies: harness_dep),
}
