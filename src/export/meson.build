sources += files(
  'bolt.c',
  'drcov.c',
  'exporter.c',
  'folded.c',
  'format.c',
  'jsonl.c',
  'lcov.c',
  'llvm.c',
  'perfetto.c',
  'perfetto_packets.c',
  'profile_format.c',
  'trace_paths.c',
)
