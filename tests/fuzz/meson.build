# The commands, without the program's main(): libFuzzer brings its own.
harness_sources = files('harness.c', 'wrapper.c')
foreach source : cli_sources
  if import('fs').name(source) != 'main.c'
    harness_sources += source
  endif
endforeach
harness = static_library('harness', harness_sources, dependencies: cli, include_directories: '..')

foreach name : ['cfi', 'container', 'dwarf', 'elf', 'intel_pt', 'jitdump', 'records', 'snapshot', 'spe', 'symbol_maps']
  executable('fuzz_' + name, 'fuzz_' + name + '.c', link_whole: harness, dependencies: core,
    include_directories: '..', link_args: '-fsanitize=fuzzer')
endforeach
