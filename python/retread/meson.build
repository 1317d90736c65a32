# The build directory gets a package that can be imported as it is, with PYTHONPATH=build/python.
package_directory = python_directory / 'retread'
native_sources = files(
  '../native/cursor.c', '../native/module.c', '../native/perf_dicts.c', '../native/perf_stacks.c',
  '../native/session.c', '../native/stream.c',
)
library_from_package = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / package_directory,
  get_option('prefix') / get_option('libdir'), check: true).stdout().strip()
shared_module('_native', native_sources, name_prefix: '', name_suffix: 'abi3.so',
  include_directories: ['../../include', '../../src'], link_with: libretread,
  dependencies: python_headers.partial_dependency(compile_args: true, includes: true),
  gnu_symbol_visibility: 'hidden', install: true, install_dir: package_directory,
  install_rpath: '$ORIGIN' / library_from_package)

foreach file : [
  '__init__.py', '_errors.py', '_model.py', '_native.pyi', '_query.py', '_recording.py', '_samples.py', 'dask.py',
  'py.typed',
]
  configure_file(input: file, output: file, copy: true, install_dir: package_directory)
endforeach
subdir('perf_script')
