lib_sources += files(
  'attr.c',
  'check.c',
  'control.c',
  'cores.c',
  'counters.c',
  'data_src.c',
  'explain.c',
  'generic.c',
  'list.c',
  'open.c',
  'parse.c',
  'pmu.c',
  'probe.c',
  'regs.c',
  'terms.c',
  'user_read.c',
  'vendor.c',
)

# libpfm has no pkg-config file.
pfm_dep = cc.find_library('pfm', has_headers: 'perfmon/pfmlib.h', required: get_option('libpfm'))
if pfm_dep.found()
  lib_args += '-DPFR_HAVE_LIBPFM'
  lib_deps += pfm_dep
  pc_libs += '-lpfm'
endif
