manual_directory = get_option('datadir') / 'doc/retread'
install_subdir('../docs', install_dir: manual_directory)

# Tools that start `perf` get retread when this directory is first on PATH.
link_directory = get_option('libexecdir') / 'retread'
install_symlink('perf', install_dir: link_directory,
  pointing_to: run_command('realpath', '-ms', '--relative-to', get_option('prefix') / link_directory,
    get_option('prefix') / get_option('bindir') / 'retread', check: true).stdout().strip())

custom_target('library-page',
  command: [find_program('python3'), '-B', files('library_page.py'), '@INPUT@', meson.project_version()],
  input: '../include/retread.h',
  depend_files: files('help_text.py', 'man_pages.py'),
  output: 'libretread.3',
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man3')
install_data('../examples/greet.c', '../examples/hot_functions.c', '../examples/store.c',
  install_dir: manual_directory / 'examples')

# The rest is made from the program's help, so a cross build that cannot run it goes without.
if meson.is_cross_build()
  subdir_done()
endif

generated = ['retread', '_retread', 'retread.1']
directories = [
  get_option('datadir') / 'bash-completion/completions',
  get_option('datadir') / 'zsh/site-functions',
  get_option('mandir') / 'man1',
]
foreach command : ['script', 'report', 'top', 'annotate', 'view', 'calls', 'diff', 'capture', 'check', 'bundle', 'buildid-list']
  generated += 'retread-' + command + '.1'
  directories += get_option('mandir') / 'man1'
endforeach

custom_target('man-pages-and-completion',
  command: [find_program('python3'), '-B', files('generate.py'), retread, meson.project_version(),
    get_option('prefix') / manual_directory / 'docs', '@OUTPUT@'],
  depend_files: files('completions.py', 'help_text.py', 'man_pages.py'),
  output: generated,
  install: true,
  install_dir: directories)
