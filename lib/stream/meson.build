lib_sources += files('events.c', 'merge.c', 'stitch.c', 'stream.c')
