forge_sources = files('forge.c')
reading_sources = [forge_sources, files('agree.c', 'reading.c')]

suites += {
  'file': executable(
    'test-file',
    ['corpus.c', 'damage.c', 'order.c', 'read.c', 'write.c', reading_sources],
    dependencies: harness_dep,
  ),
}
