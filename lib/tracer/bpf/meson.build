architectures = {'x86_64': 'x86', 'aarch64': 'arm64'}
bpf_option = get_option('bpf').require(
  host_machine.cpu_family() in architectures and host_machine.endian() == 'little',
  error_message: 'the BPF source is for x86-64 and arm64',
).require(have_elfutils, error_message: 'the BPF source needs the option elfutils')

libbpf = dependency('libbpf', version: '>= 1.0', required: bpf_option)
bpf_compiler = find_program('clang', native: true, required: bpf_option)
have_bpf = libbpf.found() and bpf_compiler.found()
if not have_bpf
  lib_sources += files('absent.c')
  subdir_done()
endif

# -g makes the BTF by which libbpf fits the programs to the running kernel.
bpf_object = custom_target(
  input: 'kernel/hooks.bpf.c',
  output: 'hooks.bpf.o',
  depfile: 'hooks.bpf.d',
  command: [
    bpf_compiler,
    ['-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding'],
    ['-Wall', '-Wextra', '-Wshadow', '-Wno-missing-field-initializers'],
    get_option('werror') ? ['-Werror'] : [],
    '-D__TARGET_ARCH_' + architectures[host_machine.cpu_family()],
    ['-I', meson.project_source_root() / 'lib'],
    ['-idirafter', libbpf.get_variable('includedir')],
    '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
    ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)

lib_sources += custom_target(
  input: bpf_object,
  output: 'object.c',
  command: [find_program('embed.py'), '@INPUT@', '@OUTPUT@'],
)
lib_sources += files(
  'dump.c',
  'hooks.c',
  'marks.c',
  'message.c',
  'records.c',
  'rules.c',
  'source.c',
  'stacks.c',
)
lib_args += '-DPFR_HAVE_BPF'
lib_deps += libbpf
pc_requires += 'libbpf'
