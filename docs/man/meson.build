lowdown = find_program('lowdown', required: get_option('man').disable_auto_if(meson.is_subproject()))
if not lowdown.found()
  subdir_done()
endif
generate = [find_program('generate.py'), lowdown, meson.project_version()]

headers = []
foreach layer : layers
  header = '../../include/perfring' / layer + '.h'
  if import('fs').is_file(header)
    headers += files(header)
  endif
endforeach

# One output, a folder: which functions there are is known only from the headers.
custom_target(
  input: headers,
  output: 'man3',
  command: [generate, 'api', '@OUTPUT@', '@INPUT@'],
  install: true,
  install_dir: get_option('mandir'),
)

tools = {
  'sleeptrace': 'show where threads sleep, for how long, and who wakes them',
  'perfring-dump': 'print what a perf.data recording holds',
}
foreach tool, summary : get_option('examples') ? tools : {}
  custom_target(
    input: '..' / tool + '.md',
    output: tool + '.1',
    command: [generate, 'tool', '@OUTPUT@', '@INPUT@', summary],
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endforeach
