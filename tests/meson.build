check_dep = dependency(
  'check',
  version: '>= 0.15',
  required: get_option('tests').disable_auto_if(meson.is_subproject()),
)
if not check_dep.found()
  subdir_done()
endif

harness_dep = declare_dependency(
  link_with: static_library(
    'harness',
    'harness/main.c',
    'harness/support.c',
    dependencies: [check_dep, perfring_internal_dep],
    c_args: '-DTEST_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  ),
  include_directories: include_directories('.'),
  compile_args: cc.get_supported_arguments('-Wno-gnu-zero-variadic-macro-arguments'),
  dependencies: [check_dep, perfring_internal_dep, dependency('threads')],
)

# Each folder adds its programs here by name. All print TAP.
suites = {}
foreach folder : [
  'base',
  'record',
  'ring',
  'task',
  'tracepoint',
  'image',
  'event',
  'stream',
  'capture',
  'file',
  'stack',
  'sleep',
  'tracer',
  'profile',
  'harmless',
  'examples',
  'sleeptrace',
  'faults',
  'fuzz',
]
  subdir(folder)
endforeach

# One at a time: several tests measure against the scheduler's clock.
foreach name, program : suites
  test(name, program, protocol: 'tap', is_parallel: false, timeout: 600)
endforeach
