lib_sources += files(
  'elf.c',
  'jit.c',
  'kallsyms.c',
  'kernel.c',
  'module.c',
  'perf_map.c',
  'process.c',
  'space.c',
  'trust.c',
)
