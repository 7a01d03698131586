public_include = include_directories('.')

install_subdir('perfring', install_dir: get_option('includedir'))
