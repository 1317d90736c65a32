sources += files(
  'exporter.c',
  'folded.c',
  'format.c',
  'jsonl.c',
  'perfetto.c',
  'perfetto_packets.c',
  'trace_paths.c',
)
