suites += {
  'tracer': executable(
    'test-tracer',
    'perf.c',
    'subject.c',
    'targets.c',
    # The tests look for their own functions in stacks.
    c_args: cc.get_supported_arguments('-fno-optimize-sibling-calls'),
    dependencies: harness_dep,
  ),
}
