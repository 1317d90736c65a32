sources = run_command('sh', '-c', 'find . -name "*.c" ! -path "./cli/*" | sort', check: true).stdout().split()
cli_sources = files(run_command('sh', '-c', 'find cli -name "*.c" | sort', check: true).stdout().split())

core_library = static_library('retread', sources, dependencies: libraries)
core = declare_dependency(link_with: core_library, dependencies: libraries, include_directories: '.')
