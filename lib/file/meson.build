lib_sources += files(
  'declare.c',
  'describe.c',
  'features.c',
  'input.c',
  'io.c',
  'mappings.c',
  'open.c',
  'order.c',
  'output.c',
  'read.c',
  'tracing.c',
  'writer.c',
)

zstd_dep = dependency('libzstd', version: '>= 1.4', required: get_option('zstd'))
if zstd_dep.found()
  lib_args += '-DPFR_HAVE_ZSTD'
  lib_deps += zstd_dep
  pc_requires += 'libzstd'
endif
