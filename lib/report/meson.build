lib_sources += files(
  'folded.c',
  'gzip.c',
  'json.c',
  'lines.c',
  'notes.c',
  'pprof.c',
  'pprof_locations.c',
  'pprof_output.c',
  'printer.c',
  'report.c',
  'sink.c',
  'svg.c',
  'text.c',
)

zlib_dep = dependency('zlib', required: get_option('zlib'))
if zlib_dep.found()
  lib_args += '-DPFR_HAVE_ZLIB'
  lib_deps += zlib_dep
  pc_requires += 'zlib'
endif
