suites += {'record': executable('test-record', 'decode.c', 'properties.c', 'specimen.c', dependencies: harness_dep)}
