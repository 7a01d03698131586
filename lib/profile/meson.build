lib_sources += files('profile.c', 'samples.c', 'set.c', 'stacks.c')
