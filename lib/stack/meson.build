lib_sources += files(
  'expression.c',
  'inline.c',
  'jit.c',
  'kernel.c',
  'libunwind.c',
  'module.c',
  'names.c',
  'origin.c',
  'outside.c',
  'process.c',
  'rules.c',
  'stack.c',
  'system.c',
  'unwind.c',
)

# Only its headers: libunwind exports _Unwind_*, which must never take over from the C++ runtime's.
libunwind = dependency(
  'libunwind-generic',
  required: get_option('libunwind').require(
    have_elfutils and host_machine.cpu_family() in ['x86_64', 'aarch64'],
    error_message: 'libunwind needs elfutils, and x86-64 or arm64',
  ),
)
libdl = cc.find_library('dl', required: false)
if libunwind.found()
  lib_args += '-DPFR_HAVE_LIBUNWIND'
  lib_deps += [libunwind.partial_dependency(compile_args: true, includes: true), libdl]
endif
