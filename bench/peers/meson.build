# libperf is GPL, so it is built outside the tree and linked into benchmarks only.
libperf_folder = get_option('libperf')
libperf_dep = disabler()
if libperf_folder != ''
  libperf_dep = declare_dependency(
    compile_args: ['-isystem', libperf_folder / 'include'],
    link_args: libperf_folder / 'lib/libperf.a',
  )
endif
