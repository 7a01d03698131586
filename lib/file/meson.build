lib_sources += files(
  'io.c',
  'tracepoints.c',

  'read/arena.c',
  'read/catalog.c',
  'read/damage.c',
  'read/decompress.c',
  'read/file.c',
  'read/folder.c',
  'read/header.c',
  'read/input.c',
  'read/intake.c',
  'read/order.c',
  'read/repair.c',
  'read/salvage.c',
  'read/sections.c',
  'read/spill.c',
  'read/tool.c',
  'read/tracing.c',

  'write/build_ids.c',
  'write/compress.c',
  'write/encode.c',
  'write/features.c',
  'write/file_mode.c',
  'write/kernel.c',
  'write/machine.c',
  'write/output.c',
  'write/pipe_mode.c',
  'write/programs.c',
  'write/tracing.c',
  'write/writer.c',
)

zstd_dep = dependency('libzstd', version: '>= 1.4', required: get_option('zstd'))
if zstd_dep.found()
  lib_args += '-DPFR_HAVE_ZSTD'
  lib_deps += zstd_dep
  pc_requires += 'libzstd'
endif
