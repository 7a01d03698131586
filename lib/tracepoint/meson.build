lib_sources += files(
  'definition.c',
  'field.c',
  'folder.c',
  'format.c',
  'load.c',
  'sanitize.c',
  'states.c',
  'tracefs.c',
  'tracepoint.c',
)

traceevent_dep = dependency('libtraceevent', version: '>= 1.5', required: get_option('traceevent'))
if traceevent_dep.found()
  lib_args += '-DPFR_HAVE_TRACEEVENT'
  lib_deps += traceevent_dep.as_system()
  pc_requires += 'libtraceevent'
endif
