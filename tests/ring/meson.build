suites += {'ring': executable('test-ring', 'kernel.c', 'protocol.c', dependencies: harness_dep)}
