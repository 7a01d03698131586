configure_file(
  input: 'perfring.pc.in',
  output: 'perfring.pc',
  configuration: {
    'prefix': get_option('prefix'),
    'libdir': '${prefix}' / get_option('libdir'),
    'includedir': '${prefix}' / get_option('includedir'),
    'version': meson.project_version(),
    'requires': ' '.join(pc_requires),
    'libs': ' '.join(pc_libs),
  },
  install_dir: get_option('libdir') / 'pkgconfig',
)
