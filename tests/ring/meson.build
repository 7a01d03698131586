suites += {
  'ring': executable('test-ring', 'aux.c', 'fork.c', 'kernel.c', 'protocol.c', dependencies: harness_dep),
}
