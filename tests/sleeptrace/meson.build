# Optimised and without frame pointers, but with each of its functions in its stacks.
executable(
  'workload',
  'workload.c',
  c_args: cc.get_supported_arguments(
    '-fno-inline',
    '-fno-ipa-icf',
    '-fno-optimize-sibling-calls',
    '-fno-sanitize=all',
    '-fomit-frame-pointer',
  ),
  link_args: '-fno-sanitize=all',
  dependencies: dependency('threads'),
)

if get_option('examples')
  suites += {
    'sleeptrace': executable(
      'test-sleeptrace',
      'report.c',
      'command.c',
      'findings.c',
      'small.c',
      dependencies: harness_dep,
    ),
  }
endif
