suites += {
  'profile': executable(
    'test-profile',
    ['entries.c', 'reports.c', 'text.c', 'viewers.c'],
    dependencies: harness_dep,
  ),
}
