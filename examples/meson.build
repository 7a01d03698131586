subdir('common')
