lib_sources += files(
  'arch.c',
  'arm64.c',
  'expression.c',
  'libunwind.c',
  'outside.c',
  'precise.c',
  'row_step.c',
  'rules.c',
  'sample.c',
  'walk.c',
  'x86.c',
  'x86_decode.c',
  'x86_frame.c',
  'x86_path.c',
  'x86_rows.c',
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
