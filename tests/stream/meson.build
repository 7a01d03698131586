suites += {'stream': executable('test-stream', 'order.c', dependencies: harness_dep)}
