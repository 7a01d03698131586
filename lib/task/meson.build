lib_sources += files('blocked.c', 'command.c', 'describe.c', 'status.c', 'visit.c')
