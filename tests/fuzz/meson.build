# Each target's name and sources. fuzz.h says what a target defines.
fuzz_targets = {}

# The lower layers.
fuzz_targets += {'record': files('record.c', '../record/specimen.c'), 'ring': files('ring.c')}

# Events and tracepoints.
fuzz_targets += {'names': files('names.c'), 'tracepoint': files('tracepoint.c')}

# Recordings.
fuzz_targets += {'file': [files('file.c'), forge_sources]}

# Images and stacks.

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
