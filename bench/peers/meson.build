# libperf is GPL, so it is built outside the tree and linked into benchmarks only.
libperf_folder = get_option('libperf')
libperf_dep = disabler()
if libperf_folder != ''
  libperf_dep = declare_dependency(
    compile_args: ['-isystem', libperf_folder / 'include'],
    link_with: static_library(
      'libperf-map',
      'libperf-map.c',
      c_args: [
        '-isystem' + libperf_folder / 'include',
        '-isystem' + libperf_folder / 'source/tools/include',
        '-isystem' + libperf_folder / 'source/tools/arch/x86/include',
      ],
      override_options: 'c_std=gnu11',
    ),
    link_args: [libperf_folder / 'lib/libperf.a', libperf_folder / 'objects/libapi.a'],
  )
endif

libunwind_peer_dep = declare_dependency(
  sources: files('libunwind-peer.c'),
  dependencies: dependency('libunwind-generic', required: false, disabler: true),
)
