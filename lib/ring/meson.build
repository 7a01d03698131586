lib_sources += files('aux.c', 'inline.c', 'map.c', 'producer.c', 'reader.c', 'snapshot.c')
