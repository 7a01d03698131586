lib_sources += files('command.c', 'describe.c')
