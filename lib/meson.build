private_include = include_directories('.')

lib_sources = []
lib_args = ['-DPFR_VERSION="@0@"'.format(meson.project_version())]
lib_deps = []
# What a static link needs besides libperfring.a, for perfring.pc.
pc_requires = []
pc_libs = []

# Lowest layer first.
layers = [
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
  'process',
  'unwind',
  'symbol',
  'stack',
  'sleep',
  'tracer',
  'profile',
  'report',
]
foreach layer : layers
  subdir(layer)
endforeach

version_script = meson.current_source_dir() / 'perfring.map'

libperfring = library(
  'perfring',
  lib_sources,
  c_args: [lib_args, '-fno-semantic-interposition'],
  include_directories: [public_include, private_include],
  dependencies: lib_deps,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-Bsymbolic-functions'],
  link_depends: version_script,
  soversion: 0,
  version: '0.0.0',
  install: true,
)

perfring_dep = declare_dependency(link_with: libperfring, include_directories: public_include)
meson.override_dependency('perfring', perfring_dep)

# For tests and benchmarks: the static library, with its private headers.
perfring_internal_dep = declare_dependency(
  link_with: static_library(
    'perfring-internal',
    objects: libperfring.extract_all_objects(recursive: false),
    build_by_default: false,
  ),
  compile_args: lib_args,
  include_directories: [public_include, private_include],
  dependencies: lib_deps,
)
