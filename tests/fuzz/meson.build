# Each target's name and sources. fuzz.h says what a target defines.
fuzz_targets = {}

# The lower layers.
fuzz_targets += {'record': files('record.c', '../record/specimen.c'), 'ring': files('ring.c')}
fuzz_targets += {'sleep': files('sleep.c', '../sleep/stage.c')}

# Events and tracepoints.
fuzz_targets += {'names': files('names.c'), 'tracepoint': files('tracepoint.c')}

# Recordings.
fuzz_targets += {'file': [files('file.c'), forge_sources]}

# Images and stacks.
unwind_specimen = shared_module(
  'unwind-specimen',
  'unwind-specimen.c',
  name_prefix: '',
  c_args: ['-O2', '-g', '-fno-sanitize=all'],
  link_args: ['-fno-sanitize=all', '-nostdlib', '-Wl,-z,max-page-size=16,-z,common-page-size=16'],
  override_options: ['b_coverage=false'],
)
# As a generated source, so that building the target builds it.
unwind_seed = custom_target(
  input: unwind_specimen,
  output: 'unwind-specimen.elf',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
)
fuzz_targets += {'unwind': [files('unwind.c'), unwind_seed]}

if have_bpf
  fuzz_targets += {'bpf': [files('bpf.c'), unwind_seed]}
endif

foreach name, sources : fuzz_targets
  suites += {
    'fuzz-' + name: executable(
      'test-fuzz-' + name,
      ['replay.c', sources],
      c_args: '-DFUZZ_FINDINGS="@0@"'.format(meson.current_source_dir() / 'findings' / name),
      dependencies: harness_dep,
    ),
  }
  if get_option('fuzzing')
    executable(
      'fuzz-' + name,
      sources,
      include_directories: include_directories('..'),
      link_args: '-fsanitize=fuzzer',
      dependencies: perfring_internal_dep,
    )
  endif
endforeach
