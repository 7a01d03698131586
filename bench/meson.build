bench_dep = declare_dependency(
  link_with: static_library(
    'bench-harness',
    'harness.c',
    c_args: '-DBENCH_BUILD_ROOT="@0@"'.format(meson.project_build_root()),
    include_directories: [public_include, private_include],
  ),
  include_directories: [public_include, private_include],
  dependencies: [dependency('dl'), dependency('threads')],
)

workloads_dep = declare_dependency(
  sources: ['../tests/stack/recording.c', '../lib/base/vector.c'],
  compile_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  include_directories: include_directories('../tests'),
)

# What each benchmark needs besides the library. A missing peer must disable only its benchmark, so
# these are variables: a disabler inside a dictionary would disable all of it.
drain_needs = [libperf_dep, dependency('libbpf', required: false, disabler: true)]
live_needs = [libperf_dep]
fields_needs = dependency('libtraceevent', required: false, disabler: true, include_type: 'system')
unwind_needs = [libunwind_peer_dep, workloads_dep]
names_needs = dependency('libdw', required: false, disabler: true)

# Users link either way, so the library's benchmarks are built both ways.
foreach linkage, library : {'shared': perfring_dep, 'static': perfring_internal_dep}
  foreach name : ['drain', 'live', 'order', 'counting', 'fields', 'attach', 'file', 'unwind', 'names']
    program = name + '-' + linkage
    needs = [bench_dep, library, get_variable(name + '_needs', [])]
    benchmark(program, executable(program, name + '.c', dependencies: needs))
  endforeach
endforeach

subdir('sleeptrace')
