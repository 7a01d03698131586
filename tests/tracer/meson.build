suites += {
  'tracer': executable(
    'test-tracer',
    'bpf.c',
    'bpf-stacks.c',
    'perf.c',
    'subject.c',
    'targets.c',
    # The tests look for their own functions in stacks.
    c_args: cc.get_supported_arguments('-fno-ipa-icf', '-fno-optimize-sibling-calls'),
    dependencies: harness_dep,
  ),
}

foreach name, frames : {
  'shapes': ['-fomit-frame-pointer'],
  'shapes-fp': ['-fno-omit-frame-pointer', cc.get_supported_arguments('-mbranch-protection=standard')],
}
  executable(
    name,
    'shapes.c',
    c_args: [subject_args, frames],
    link_args: '-fno-sanitize=all',
    dependencies: [libdl, dependency('threads')],
    override_options: ['b_coverage=false'],
  )
endforeach
