cmocka = dependency('cmocka', required: get_option('tests'))
libipt = cc.find_library('ipt', required: get_option('tests'))
if not cmocka.found() or not libipt.found()
  subdir_done()
endif

support_sources = run_command('sh', '-c', 'find support -name "*.c" | sort', check: true).stdout().split()
support = static_library('support', support_sources, dependencies: [core, cmocka, libipt],
  include_directories: '.', build_by_default: false)

unit_tests = []
foreach source : run_command('sh', '-c', 'find . -name "test_*.c" | sort | cut -c3-', check: true).stdout().split()
  name = source.replace('/test_', '_').replace('/', '_').replace('.c', '')
  unit_tests += executable('test_' + name, source, dependencies: [core, cmocka, libipt], link_with: support,
    include_directories: '.', build_by_default: false)
  test(name, unit_tests[-1], timeout: 300)
endforeach
alias_target('unit-tests', unit_tests)
