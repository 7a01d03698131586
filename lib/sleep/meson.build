lib_sources += files('estimate.c', 'events.c', 'evidence.c', 'join.c', 'outside.c', 'pace.c', 'poll.c', 'roles.c', 'thread.c', 'tracer.c')
