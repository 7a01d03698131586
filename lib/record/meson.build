lib_sources += files('attr.c', 'decode.c', 'encode.c', 'layout.c', 'swap.c', 'view.c')
