
if get_option('examples')
  suites += {'counting': executable('test-counting', 'counting.c', dependencies: harness_dep)}
  executable(
    'numa-stand-in',
    'numa-stand-in.c',
    '../../examples/numa.c',
    include_directories: include_directories('..'),
    dependencies: [perfring_internal_dep, intercept_dep],
  )

  suites += {
    'recordings': executable(
      'test-recordings',
      ['dump.c', 'limits.c', 'profile.c', 'profiles.c', 'record.c', reading_sources],
      dependencies: [harness_dep, cc.find_library('util')],
    ),
  }
  executable(
    'spinner',
    'spinner.c',
    c_args: ['-O0', '-U_FORTIFY_SOURCE', '-fno-omit-frame-pointer', '-fno-sanitize=all'],
    link_args: '-fno-sanitize=all',
  )
endif
