lib_sources += files('estimate.c', 'evidence.c', 'join.c', 'roles.c', 'thread.c')
