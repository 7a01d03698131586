lib_sources += files('callchain.c', 'inline.c', 'intern.c', 'system.c')
