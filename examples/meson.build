foreach name : [
  'children',
  'count',
  'count-region',
  'flight-recorder',
  'numa',
  'profile',
  'record',
  'watch',
]
  executable(name, name + '.c', dependencies: [perfring_dep, dependency('threads')])
endforeach

# Its small functions are the point, so they must stay in its stacks.
executable(
  'convoy',
  'convoy.c',
  c_args: ['-fno-inline', '-fno-optimize-sibling-calls'],
  dependencies: dependency('threads'),
)

executable(
  'perfring-dump',
  'perfring-dump/counts.c',
  'perfring-dump/fields.c',
  'perfring-dump/header.c',
  'perfring-dump/json.c',
  'perfring-dump/main.c',
  'perfring-dump/options.c',
  'perfring-dump/profile.c',
  'perfring-dump/progress.c',
  'perfring-dump/selection.c',
  'perfring-dump/text.c',
  dependencies: perfring_dep,
  install: true,
  install_rpath: tool_rpath,
)

executable(
  'sleeptrace',
  'sleeptrace/caveats.c',
  'sleeptrace/command.c',
  'sleeptrace/durations.c',
  'sleeptrace/failure.c',
  'sleeptrace/format-json.c',
  'sleeptrace/format-profile.c',
  'sleeptrace/format-text.c',
  'sleeptrace/format-trace.c',
  'sleeptrace/live.c',
  'sleeptrace/main.c',
  'sleeptrace/options.c',
  'sleeptrace/output.c',
  'sleeptrace/paths.c',
  'sleeptrace/quantity.c',
  'sleeptrace/relay.c',
  'sleeptrace/replay.c',
  'sleeptrace/save.c',
  'sleeptrace/signals.c',
  'sleeptrace/stall.c',
  'sleeptrace/status.c',
  'sleeptrace/steps.c',
  'sleeptrace/summary.c',
  'sleeptrace/table.c',
  'sleeptrace/timeline.c',
  dependencies: perfring_dep,
  install: true,
  install_rpath: tool_rpath,
)
