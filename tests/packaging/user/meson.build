project('user', 'c')

executable('readme', 'readme.c', dependencies: dependency('perfring'))
