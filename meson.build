project('retread', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DRETREAD_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion', '-Wshadow', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

assert(cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeFull'),
  'retread needs Zydis 4: libzydis-dev of Debian 12, Ubuntu 24.04 or later')

core_libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libdeflate'),
  dependency('liblzma'),
  cc.find_library('Zydis'),
  cc.find_library('opencsd_c_api'),
  cc.find_library('iberty'),
  cc.find_library('dl'),
  cc.find_library('m'),
]
libraries = core_libraries + [
  dependency('libtraceevent', include_type: 'system'),
  dependency('ncursesw', include_type: 'system'),
]

subdir('src')
# The program finds the Python package from its own place, so that an installation can be moved.
python_directory = get_option('python_directory')
python_from_program = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / python_directory, check: true).stdout().strip()
cli = declare_dependency(dependencies: core, include_directories: 'include',
  compile_args: '-DPYTHON_FROM_PROGRAM="@0@"'.format(python_from_program))
retread = executable('retread', cli_sources, dependencies: cli, install: true)

# The soname changes only if a program that was built against an earlier version could break.
exports = meson.current_source_dir() / 'src/library/exports.map'
libretread = shared_library('retread', api_sources, version: '1.0.0', soversion: '1',
  include_directories: ['include', 'src'], link_with: core_library, dependencies: core_libraries,
  gnu_symbol_visibility: 'hidden', link_args: '-Wl,--version-script=' + exports, link_depends: exports,
  install: true)
install_headers('include/retread.h')
import('pkgconfig').generate(libretread, description: 'The instructions, branches and samples of a perf.data file')

python_headers = dependency('python3', include_type: 'system', required: get_option('python'))
if python_headers.found()
  subdir('python/retread')
endif

subdir('packaging')
if not get_option('tests').disabled()
  subdir('tests')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
