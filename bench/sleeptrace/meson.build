libbpf_dep = dependency('libbpf', version: '>= 1.0', required: false)
if not (get_option('examples') and libbpf_dep.found())
  subdir_done()
endif

# Optimised, but with each of its functions in its stacks.
relay_args = cc.get_supported_arguments('-fno-inline', '-fno-ipa-icf', '-fno-optimize-sibling-calls')
foreach name, frames : {'relay': '-fomit-frame-pointer', 'relay-fp': '-fno-omit-frame-pointer'}
  executable(name, 'relay.c', c_args: [relay_args, frames], dependencies: dependency('threads'))
endforeach

executable('empty-hooks', 'empty-hooks.c', dependencies: [bench_dep, libbpf_dep])

tracing_dep = declare_dependency(
  link_with: static_library(
    'bench-tracing',
    ['process.c', 'program.c', 'trial.c', 'tools.c'],
    dependencies: [bench_dep, perfring_dep],
  ),
  dependencies: [bench_dep, perfring_dep],
)

overhead = executable('overhead', 'overhead.c', 'race.c', dependencies: tracing_dep)
foreach race : ['threads', 'redis', 'deep', 'crowd', 'bystander']
  benchmark('sleeptrace-' + race, overhead, args: race)
endforeach

foreach name : ['footprint', 'start', 'accuracy']
  benchmark('sleeptrace-' + name, executable(name, name + '.c', dependencies: tracing_dep))
endforeach
