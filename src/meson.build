sources = run_command('sh', '-c', 'find . -name "*.c" ! -path "./cli/*" ! -name assets.c | sort', check: true).stdout().split()
cli_sources = files(run_command('sh', '-c', 'find cli -name "*.c" | sort', check: true).stdout().split())

# The assembler embeds these, unseen by the compiler's list of dependencies and by link-time optimisation.
fs = import('fs')
asset_arguments = ['-fno-lto']
foreach kind : ['css', 'html', 'js']
  asset = 'annotate/html/page.' + kind
  fs.read(asset) # so that a change makes meson run again
  asset_arguments += '-DPAGE_@0@_HASH=@1@'.format(kind.to_upper(), fs.hash(asset, 'md5'))
endforeach
assets = static_library('assets', 'annotate/html/assets.c', c_args: asset_arguments)

core_library = static_library('retread', sources, link_whole: assets, dependencies: libraries)
core = declare_dependency(link_with: core_library, dependencies: libraries, include_directories: '.')
