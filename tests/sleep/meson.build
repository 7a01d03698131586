suites += {'sleep': executable('test-sleep', 'join.c', 'stage.c', dependencies: harness_dep)}
