lib_sources += files(
  'build_id.c',
  'cfi.c',
  'cfi_entry.c',
  'cfi_run.c',
  'demangle.c',
  'elf.c',
  'file.c',
  'identity.c',
  'image.c',
  'kallsyms.c',
  'lines.c',
  'locate.c',
  'mini_debug.c',
  'plt.c',
  'ranges.c',
  'search.c',
  'symbols.c',
  'symtab.c',
)

libelf = dependency('libelf', required: get_option('elfutils'))
libdw = dependency('libdw', required: get_option('elfutils'))
zlib = dependency('zlib', required: get_option('elfutils'))
have_elfutils = libelf.found() and libdw.found() and zlib.found()
if have_elfutils
  lib_sources += files('dwarf.c', 'libelf.c', 'scopes.c')
  lib_args += '-DPFR_HAVE_ELFUTILS'
  lib_deps += [libelf, libdw, zlib]
  pc_requires += ['libdw', 'libelf', 'zlib']
endif

liblzma = dependency('liblzma', required: get_option('lzma'))
if liblzma.found()
  lib_args += '-DPFR_HAVE_LZMA'
  lib_deps += liblzma
  pc_requires += 'liblzma'
endif

libiberty = cc.find_library(
  'iberty',
  has_headers: 'libiberty/demangle.h',
  required: get_option('demangle'),
)
if libiberty.found()
  lib_args += '-DPFR_HAVE_DEMANGLE'
  lib_deps += libiberty
  pc_libs += '-liberty'
endif
