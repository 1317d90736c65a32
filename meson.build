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

libraries = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('liblzma'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('ncursesw', include_type: 'system'),
  cc.find_library('Zydis'),
  cc.find_library('opencsd_c_api'),
  cc.find_library('iberty'),
  cc.find_library('dl'),
  cc.find_library('m'),
]

subdir('src')
retread = executable('retread', cli_sources, dependencies: core, install: true)
subdir('packaging')
if not get_option('tests').disabled()
  subdir('tests')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
