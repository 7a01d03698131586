suites += {
  'stack': executable(
    'test-stack',
    [
      'blocked.c',
      'frames.c',
      'instructions.c',
      'jit.c',
      'programs.c',
      'recording.c',
      'samples.c',
      'stepping.c',
      'system.c',
      'trust.c',
    ],
    dependencies: stack_rig_dep,
  ),
}

# What the tests look at is built the same way whatever the options are.
subject_args = ['-O2', '-fno-sanitize=all']
foreach name, frames : {
  'subject': ['-fomit-frame-pointer'],
  'subject-fp': ['-fno-omit-frame-pointer', cc.get_supported_arguments('-mbranch-protection=standard')],
}
  executable(
    name,
    'subject.c',
    c_args: [subject_args, frames],
    link_args: '-fno-sanitize=all',
    dependencies: [libdl, dependency('threads')],
    override_options: ['b_coverage=false'],
  )
endforeach
foreach name, locals : {'first': 24, 'second': 88}
  shared_module(
    'subject-' + name,
    'plugin.c',
    name_prefix: '',
    c_args: [subject_args, '-DNAME=in_' + name, '-DLOCALS=@0@'.format(locals)],
    link_args: ['-fno-sanitize=all', '-Wl,--build-id'],
    override_options: ['b_coverage=false'],
  )
endforeach
