lib_sources += files(
  'clock.c',
  'cpus.c',
  'error.c',
  'host.c',
  'hotplug.c',
  'memory.c',
  'options.c',
  'owner.c',
  'table.c',
  'vector.c',
  'version.c',
)
