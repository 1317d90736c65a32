cmocka = dependency('cmocka', required: get_option('tests'))
libipt = cc.find_library('ipt', required: get_option('tests'))
if not cmocka.found() or not libipt.found()
  subdir_done()
endif

support_sources = files('support/machine.c', 'support/pt_model.c', 'support/random.c')
support = static_library('support', support_sources, dependencies: [core, cmocka, libipt],
  include_directories: '.', build_by_default: false)

test_sources = [
  'arch/test_arch.c',
  'base/test_base.c', 'base/test_pool.c',
  'disasm/test_objdump.c', 'disasm/test_text.c', 'disasm/test_without_llvm.c', 'disasm/test_x86.c',
  'perfdata/test_reader.c',
  'pt/test_itrace.c', 'pt/test_libipt.c', 'pt/test_packets.c',
]
unit_tests = []
foreach source : test_sources
  name = source.replace('/test_', '_').replace('/', '_').replace('.c', '')
  unit_tests += executable('test_' + name, source, dependencies: [core, cmocka, libipt], link_with: support,
    include_directories: '.', build_by_default: false)
  test(name, unit_tests[-1], timeout: 300)
endforeach

# These know only the public header, and the shared library.
unit_tests += executable('test_library', 'library/test_misuse.c', dependencies: cmocka, link_with: libretread,
  include_directories: '../include', build_by_default: false)
test('library', unit_tests[-1])
unit_tests += executable('client', 'library/client.c', dependencies: dependency('threads'),
  link_with: libretread, include_directories: '../include', build_by_default: false)
unit_tests += executable('test_pace', 'library/test_pace.c', '../src/library/table/pace.c',
  dependencies: [core, cmocka], include_directories: '.', build_by_default: false)
test('library_pace', unit_tests[-1])
alias_target('unit-tests', unit_tests)
