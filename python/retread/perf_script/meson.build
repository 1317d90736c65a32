foreach file : [
  '__init__.py', 'branch_types.py', 'call_rows.py', 'catalog.py', 'context.py', 'database.py', 'dispatch.py',
  'launch.py', 'lookups.py', 'main.py', 'print_format.py', 'records.py', 'starter.py', 'threads.py', 'tracepoints.py',
]
  configure_file(input: file, output: file, copy: true, install_dir: package_directory / 'perf_script')
endforeach
subdir('library')
