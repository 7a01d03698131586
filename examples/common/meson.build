examples_common = static_library(
  'examples-common',
  'folded.c',
  'tally.c',
  'text.c',
  include_directories: public_include,
)
examples_common_dep = declare_dependency(
  link_with: examples_common,
  include_directories: include_directories('.'),
  dependencies: perfring_dep,
)
