# A sanitizer would add system calls and a thread of its own.
plain = {'c_args': '-fno-sanitize=all', 'link_args': '-fno-sanitize=all'}

shared_module('plugin', 'plugin.c', name_prefix: '', kwargs: plain)
executable(
  'ordinary',
  'ordinary.c',
  dependencies: [dependency('threads'), cc.find_library('dl', required: false)],
  kwargs: plain,
)

suites += {
  'harmless': executable('test-harmless', 'harmless.c', dependencies: harness_dep),
  'wide': executable('test-wide', 'wide.c', capture_rig, dependencies: harness_dep),
}
