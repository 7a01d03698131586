suites += {'base': executable('test-base', 'base.c', dependencies: harness_dep)}
