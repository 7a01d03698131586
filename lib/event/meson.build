lib_sources += files(
  'attr.c',
  'bpf.c',
  'check.c',
  'control.c',
  'cores.c',
  'counters.c',
  'data_src.c',
  'descendants.c',
  'descendants_bpf.c',
  'explain.c',
  'generic.c',
  'list.c',
  'modifiers.c',
  'open.c',
  'parse.c',
  'placement.c',
  'pmu.c',
  'probe.c',
  'regs.c',
  'resolve.c',
  'suggest.c',
  'syscall.c',
  'terms.c',
  'text.c',
  'uprobes.c',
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
