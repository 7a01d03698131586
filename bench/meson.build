bench_harness = static_library(
  'bench-harness',
  'harness.c',
  c_args: '-DBENCH_BUILD_ROOT="@0@"'.format(meson.project_build_root()),
  include_directories: [public_include, private_include],
)
bench_dep = declare_dependency(
  link_with: bench_harness,
  include_directories: [public_include, private_include],
  dependencies: [dependency('dl'), dependency('threads')],
)
# Users link either way, so the library's benchmarks are built both ways.
bench_linkages = {'shared': perfring_dep, 'static': perfring_internal_dep}

# The lower layers.
libbpf_dep = dependency('libbpf', required: false, disabler: true)
foreach linkage, library : bench_linkages
  foreach name, peers : {'drain': [libperf_dep, libbpf_dep], 'live': [libperf_dep], 'order': [], 'attach': []}
    program = name + '-' + linkage
    benchmark(program, executable(program, name + '.c', dependencies: [bench_dep, library, peers]))
  endforeach
endforeach

benchmark('overhead', executable('overhead', 'overhead.c', dependencies: [bench_dep, perfring_dep]))

# Events.
foreach linkage, library : bench_linkages
  foreach name, peers : {'counting': [], 'fields': [traceevent_dep.found() ? traceevent_dep.as_system() : disabler()]}
    program = name + '-' + linkage
    benchmark(program, executable(program, name + '.c', dependencies: [bench_dep, library, peers]))
  endforeach
endforeach

# Recordings.
foreach linkage, library : bench_linkages
  program = 'file-' + linkage
  benchmark(program, executable(program, 'file.c', dependencies: [bench_dep, library]))
endforeach

# Stacks.
foreach linkage, library : bench_linkages
  benchmark(
    'unwind-' + linkage,
    executable(
      'unwind-' + linkage,
      ['unwind.c', '../tests/stack/recording.c', '../lib/base/vector.c'],
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      include_directories: include_directories('../tests'),
      dependencies: [bench_dep, library],
    ),
  )
  benchmark(
    'names-' + linkage,
    executable('names-' + linkage, 'names.c', dependencies: [bench_dep, library, libdw]),
  )
endforeach
