subdir('common')

foreach name : ['count', 'count-region', 'numa']
  executable(name, name + '.c', dependencies: perfring_dep)
endforeach

subdir('perfring-dump')
executable('record', 'record.c', dependencies: examples_common_dep)
executable('watch', 'watch.c', dependencies: [examples_common_dep, dependency('threads')])

executable('children', 'children.c', dependencies: examples_common_dep)
executable('flight-recorder', 'flight-recorder.c', dependencies: perfring_dep)
# Its small functions are the point, so they must stay in its stacks.
executable(
  'convoy',
  'convoy.c',
  c_args: ['-fno-inline', '-fno-optimize-sibling-calls'],
  dependencies: dependency('threads'),
)

zlib_dep = dependency('zlib', required: get_option('zlib'))
executable(
  'sleeptrace',
  'sleeptrace/caveats.c',
  'sleeptrace/durations.c',
  'sleeptrace/failure.c',
  'sleeptrace/format-folded.c',
  'sleeptrace/format-json.c',
  'sleeptrace/format-pprof.c',
  'sleeptrace/format-svg.c',
  'sleeptrace/format-text.c',
  'sleeptrace/format-trace.c',
  'sleeptrace/main.c',
  'sleeptrace/options.c',
  'sleeptrace/output.c',
  'sleeptrace/paths.c',
  'sleeptrace/profile.c',
  'sleeptrace/save.c',
  'sleeptrace/status.c',
  c_args: zlib_dep.found() ? '-DHAVE_ZLIB' : [],
  dependencies: [examples_common_dep, zlib_dep],
  install: true,
  install_rpath: tool_rpath,
)

executable('profile', 'profile.c', dependencies: examples_common_dep)
