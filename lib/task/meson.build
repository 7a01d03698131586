lib_sources += files(
  'blocked.c',
  'cgroup.c',
  'command.c',
  'describe.c',
  'list.c',
  'status.c',
  'tour.c',
)
