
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

if get_option('examples')
  suites += {
    'recordings': executable(
      'test-recordings',
      ['dump.c', 'limits.c', 'record.c', 'text.c', reading_sources],
      dependencies: [
        harness_dep,
        examples_common_dep.partial_dependency(includes: true),
        cc.find_library('util'),
      ],
      link_with: examples_common,
    ),
  }
  executable(
    'spinner',
    'spinner.c',
    c_args: ['-O0', '-U_FORTIFY_SOURCE', '-fno-omit-frame-pointer', '-fno-sanitize=all'],
    link_args: '-fno-sanitize=all',
  )
  suites += {'profile': executable('test-profile', 'profile.c', dependencies: stack_rig_dep)}
endif
