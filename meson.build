project(
  'libperfring',
  'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=c11',
    'warning_level=3',
    'buildtype=debugoptimized',
    'default_library=both',
  ],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

# For installed tools, which must find the library under any prefix. /usr needs no help.
tool_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')

subdir('include')
subdir('lib')
subdir('pkgconfig')
if get_option('examples')
  subdir('examples')
endif
subdir('docs/man')
subdir('tests')
if get_option('benchmarks')
  subdir('bench/peers')
  subdir('bench')
endif
