executable(
  'perfring-dump',
  'fields.c',
  'header.c',
  'line.c',
  'main.c',
  'progress.c',
  dependencies: examples_common_dep,
  install: true,
  install_rpath: tool_rpath,
)
