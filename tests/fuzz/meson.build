foreach name : ['container', 'snapshot', 'symbol_maps']
  executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: core, include_directories: '..',
    link_args: '-fsanitize=fuzzer')
endforeach
