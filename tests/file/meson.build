forge_sources = files('forge.c')
reading_sources = [forge_sources, files('agree.c', 'reading.c')]

suites += {
  'file': executable(
    'test-file',
    'corpus.c',
    'damage.c',
    'format1.c',
    'order.c',
    'read.c',
    'salvage.c',
    'write.c',
    reading_sources,
    dependencies: harness_dep,
  ),
}

# A guest has only the build folder, so the recordings of format 1 are copied there.
foreach mode : ['file', 'pipe']
  foreach name : [mode + '.data', mode + '-unfinished.data', mode + '-zstd.data']
    configure_file(input: 'format1' / name, output: name, copy: true)
  endforeach
endforeach
executable('make-format1', 'format1/make.c', dependencies: perfring_dep)
