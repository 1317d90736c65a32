foreach file : ['Core.py', 'Util.py', 'perf_trace_context.py']
  configure_file(input: file, output: file, copy: true, install_dir: package_directory / 'perf_script/library')
endforeach
