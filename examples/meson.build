subdir('common')

foreach name : ['count', 'count-region', 'numa']
  executable(name, name + '.c', dependencies: perfring_dep)
endforeach
