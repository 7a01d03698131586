suites += {'task': executable('test-task', 'task.c', dependencies: harness_dep)}
