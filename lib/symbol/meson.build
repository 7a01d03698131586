lib_sources += files('lines.c', 'names.c', 'segments.c')
