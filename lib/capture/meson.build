lib_sources += files('capture.c', 'descriptors.c', 'drain.c', 'feeds.c', 'screen.c', 'targets.c')
