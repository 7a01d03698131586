examples_common_dep = declare_dependency(
  link_with: static_library(
    'examples-common',
    'folded.c',
    'tally.c',
    'text.c',
    dependencies: perfring_dep,
  ),
  include_directories: include_directories('.'),
  dependencies: perfring_dep,
)
