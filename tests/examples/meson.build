
if get_option('examples')
  suites += {'counting': executable('test-counting', 'counting.c', dependencies: harness_dep)}
  executable(
    'numa-stand-in',
    'numa-stand-in.c',
    '../../examples/numa.c',
    include_directories: include_directories('..'),
    dependencies: [perfring_internal_dep, intercept_dep],
  )
endif
