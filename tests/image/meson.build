source_root_arg = '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())
stack_rig_dep = declare_dependency(
  link_with: static_library(
    'stack-rig',
    '../stack/rig.c',
    c_args: source_root_arg,
    dependencies: harness_dep,
  ),
  compile_args: source_root_arg,
  dependencies: harness_dep,
)

suites += {'image': executable('test-image', 'names.c', 'rows.c', dependencies: stack_rig_dep)}
