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
    '-g',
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
      'formats.c',
      'options.c',
      'signals.c',
      'small.c',
      'wording.c',
      '../../examples/sleeptrace/failure.c',
      '../../examples/sleeptrace/quantity.c',
      '../../examples/sleeptrace/stall.c',
      '../../examples/sleeptrace/steps.c',
      include_directories: include_directories('../../examples/sleeptrace'),
      dependencies: harness_dep,
    ),
  }
endif
