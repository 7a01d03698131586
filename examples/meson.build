subdir('common')

foreach name : ['count', 'count-region', 'numa']
  executable(name, name + '.c', dependencies: perfring_dep)
endforeach

subdir('perfring-dump')
executable('record', 'record.c', dependencies: examples_common_dep)
executable('watch', 'watch.c', dependencies: [examples_common_dep, dependency('threads')])
