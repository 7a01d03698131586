suites += {'sleep': executable('test-sleep', 'estimate.c', 'join.c', 'stage.c', dependencies: harness_dep)}
