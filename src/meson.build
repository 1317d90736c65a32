# What libretread and the program have in common.
core_sources = files(
  'arch/arch.c', 'arch/arm.c', 'arch/idioms.c', 'arch/insn.c', 'arch/powerpc.c', 'arch/riscv.c',
  'arch/s390.c', 'arch/x86.c',
  'base/alloc.c', 'base/arena.c', 'base/decompress.c', 'base/error.c', 'base/file.c', 'base/file_view.c',
  'base/hashmap.c', 'base/json.c', 'base/output.c', 'base/pool.c', 'base/spelling.c', 'base/text.c',
  'base/warnings.c', 'base/whole_file.c',
  'code/block.c', 'code/block_table.c',
  'debuginfo/address_ranges.c', 'debuginfo/cfi.c', 'debuginfo/companions.c', 'debuginfo/dwarf_file.c',
  'debuginfo/dwarf_values.c', 'debuginfo/exidx.c', 'debuginfo/expression.c', 'debuginfo/functions.c',
  'debuginfo/line_table.c', 'debuginfo/lines.c', 'debuginfo/lsda.c', 'debuginfo/nearest_symbol.c',
  'debuginfo/sections.c', 'debuginfo/source.c', 'debuginfo/unwind.c', 'debuginfo/unwind_tables.c',
  'decode/branch_stack/branch_stack.c',
  'decode/bts/decoder.c', 'decode/bts/samples.c', 'decode/bts/source.c',
  'decode/coresight/builder.c', 'decode/coresight/clock.c', 'decode/coresight/config.c',
  'decode/coresight/cpu_decoder.c', 'decode/coresight/decoder.c', 'decode/coresight/follower.c',
  'decode/coresight/fragments.c', 'decode/coresight/frames.c', 'decode/coresight/gaps.c',
  'decode/coresight/history.c',
  'decode/coresight/locator.c', 'decode/coresight/opencsd.c', 'decode/coresight/packet_guard.c',
  'decode/coresight/snapshot/description.c', 'decode/coresight/snapshot/device.c',
  'decode/coresight/snapshot/ini.c', 'decode/coresight/snapshot/snapshot.c',
  'decode/coresight/source.c', 'decode/coresight/stream.c', 'decode/coresight/waypoints.c',
  'decode/pt/clock.c', 'decode/pt/config.c', 'decode/pt/context.c', 'decode/pt/decoder.c', 'decode/pt/emit.c',
  'decode/pt/events.c', 'decode/pt/fast_path.c', 'decode/pt/filter.c', 'decode/pt/gaps.c',
  'decode/pt/ip_only.c', 'decode/pt/listing.c', 'decode/pt/lookup.c', 'decode/pt/marks.c',
  'decode/pt/deferred_samples.c', 'decode/pt/missing_file.c',
  'decode/pt/packet.c', 'decode/pt/packets.c', 'decode/pt/pebs.c', 'decode/pt/periodic.c', 'decode/pt/plan.c',
  'decode/pt/scan.c', 'decode/pt/source.c', 'decode/pt/stream.c', 'decode/pt/successors.c', 'decode/pt/sync.c',
  'decode/pt/synth.c', 'decode/pt/tally.c', 'decode/pt/timing.c', 'decode/pt/walk.c',
  'decode/sources.c',
  'decode/spe/config.c', 'decode/spe/data_source.c', 'decode/spe/decoder.c', 'decode/spe/listing.c',
  'decode/spe/record.c', 'decode/spe/samples.c', 'decode/spe/source.c',
  'disasm/disasm.c', 'disasm/llvm.c', 'disasm/powerpc.c', 'disasm/x86_common.c', 'disasm/x86_forms.c',
  'disasm/x86_name.c', 'disasm/x86_print.c',
  'flow/aux_buffers.c', 'flow/call_stack.c', 'flow/checkpoints.c', 'flow/flow.c', 'flow/gap.c',
  'flow/itrace.c', 'flow/probe.c', 'flow/source.c', 'flow/stack_repair.c', 'flow/stack_transfer.c', 'flow/stream_reader.c',
  'flow/synthetic.c', 'flow/thread_stacks.c', 'flow/timeline.c', 'flow/windows.c',
  'flow/call_pairs.c', 'flow/periodic.c', 'flow/splice.c',
  'image/cfi_entries.c', 'image/debuginfod.c', 'image/demangle.c', 'image/elf_file.c', 'image/elf_symbols.c',
  'image/files.c', 'image/function_name.c', 'image/go_symbols.c', 'image/identity.c', 'image/image.c',
  'image/jitdump.c', 'image/kallsyms.c', 'image/kernel.c', 'image/kernel_symbols.c', 'image/ksymbol.c',
  'image/line_reader.c', 'image/live_kcore.c', 'image/living.c', 'image/map_growth.c', 'image/mapped_file.c', 'image/module.c',
  'image/name_filter.c', 'image/nameless.c', 'image/package.c', 'image/perf_map.c', 'image/places.c',
  'image/plt.c', 'image/program.c', 'image/runtime_file.c', 'image/search.c', 'image/store.c',
  'image/symbol.c', 'image/symbol_table.c', 'image/vmlinux.c', 'image/zip.c',
  'input/opened_input.c', 'input/private_directory.c', 'input/tar.c', 'input/unpack.c',
  'machine/forget.c', 'machine/generated.c', 'machine/jit.c', 'machine/kernel.c', 'machine/machine.c', 'machine/mapping.c',
  'machine/moved_text.c', 'machine/space.c', 'machine/threads.c',
  'perfdata/counters.c', 'perfdata/deferred.c', 'perfdata/delivery.c', 'perfdata/event_name.c',
  'perfdata/events.c', 'perfdata/features.c', 'perfdata/file_header.c', 'perfdata/input.c',
  'perfdata/layout.c', 'perfdata/off_cpu.c', 'perfdata/order.c', 'perfdata/recording.c', 'perfdata/records.c',
  'perfdata/sample.c', 'perfdata/scanner.c', 'perfdata/swap.c', 'perfdata/tracing_data.c', 'perfdata/watch.c',
  'perfdata/copies.c', 'perfdata/writer.c',
  'resolve/filter.c', 'resolve/gates.c', 'resolve/place.c', 'resolve/resolver.c', 'resolve/time_ranges.c',
  'resolve/data_source.c', 'resolve/tracepoint_fields.c', 'resolve/words.c',
  'session/batches.c', 'session/cursor.c', 'session/graph.c', 'session/merge.c', 'session/sampler.c',
  'session/session.c', 'session/skip.c', 'session/spans.c',
  'session/calls.c', 'session/excerpt.c', 'session/gap_counts.c', 'session/switches.c',
  'session/trace_reader.c',
)
api_sources = files(
  'library/cursor.c', 'library/details.c', 'library/interface.c', 'library/items.c', 'library/places.c',
  'library/script_items.c', 'library/session.c',
  'library/table/arrow.c', 'library/table/batch_maker.c', 'library/table/columns.c', 'library/table/filler.c',
  'library/table/names.c', 'library/table/pace.c', 'library/table/rows.c', 'library/table/table.c',
)
sources = files(
  'annotate/annotate.c', 'annotate/arrows.c', 'annotate/branch_columns.c',
  'annotate/browser/browser.c', 'annotate/browser/code.c', 'annotate/browser/code_draw.c',
  'annotate/browser/entries.c', 'annotate/browser/entries_draw.c', 'annotate/browser/list.c',
  'annotate/html/flames.c', 'annotate/html/function_data.c', 'annotate/html/graph_data.c',
  'annotate/html/html.c',
  'annotate/listing.c', 'annotate/listing_view.c', 'annotate/print.c',
  'annotate/relocations.c', 'annotate/source.c',
  'bundle/archive_writer.c', 'bundle/pack.c',
  'answers/call_census.c', 'answers/call_tables.c', 'answers/calls.c', 'answers/diff.c', 'answers/endings.c',
  'answers/explain.c', 'answers/last.c', 'answers/phrases.c', 'answers/route.c',
  'answers/clock_step.c', 'answers/route_counts.c', 'answers/tally.c',
  'check/problems.c', 'check/report.c', 'check/survey.c',
  'fields/checks.c', 'fields/choice.c', 'fields/plan.c', 'fields/synth.c', 'fields/text_cache.c',
  'fields/tracepoint.c', 'fields/tracepoint_guard.c', 'fields/values.c',
  'lines/instruction_lines.c', 'lines/run_printer.c', 'lines/step_texts.c',
  'live/events.c', 'live/rings.c', 'live/running.c', 'live/sampling.c', 'live/watch.c',
  'pipeline/dispatch.c', 'pipeline/pipeline.c', 'pipeline/sequencer.c', 'pipeline/unit.c', 'pipeline/worker.c',
  'profile/block_counts.c', 'profile/call_graph.c', 'profile/call_tree.c', 'profile/count.c', 'profile/fade.c',
  'profile/figures.c', 'profile/path_counter.c',
  'profile/path_follower.c', 'profile/paths.c', 'profile/profile.c', 'profile/ranking.c', 'profile/sort_keys.c',
  'profile/table.c',
  'report/graph_text.c', 'report/print.c',
  'script/dlfilter.c', 'script/event_files.c',
  'script/fields/address.c', 'script/fields/branch.c', 'script/fields/branch_code.c',
  'script/fields/branch_stack.c', 'script/fields/call_chain.c',
  'script/fields/head.c', 'script/fields/values.c',
  'script/line_writers.c', 'script/other_lines.c', 'script/place_text.c', 'script/printer.c',
  'script/ranges/listing.c', 'script/ranges/options.c', 'script/ranges/ranges.c',
  'script/records/attr_text.c', 'script/records/dump.c', 'script/records/dump_sample.c',
  'script/records/header.c', 'script/records/names.c', 'script/records/parts.c',
  'script/records/record_text.c', 'script/records/topology.c',
  'script/script.c',
  'script/trace/branch_lines.c', 'script/trace/run_format.c',
  'tui/pages.c', 'tui/terminal.c',
)
subdir('capture')
subdir('export')
cli_sources = files(
  'cli/annotate.c', 'cli/buildid_list.c', 'cli/bundle.c', 'cli/capture.c', 'cli/check.c', 'cli/code_settings.c',
  'cli/calls.c', 'cli/commands.c', 'cli/diff.c',
  'cli/input.c', 'cli/janitor.c', 'cli/main.c', 'cli/messages.c', 'cli/options.c', 'cli/pager.c',
  'cli/perf_config.c', 'cli/perf_link.c', 'cli/progress.c', 'cli/python.c',
  'cli/report.c', 'cli/top.c', 'cli/report_options.c', 'cli/script.c', 'cli/script_options.c',
)

# The assembler embeds these, unseen by the compiler's list of dependencies and by link-time optimisation.
fs = import('fs')
asset_arguments = ['-fno-lto']
foreach name : ['address.js', 'callers.js', 'code.js', 'common.js', 'flame.js', 'function.js', 'graph.js',
    'list.js', 'page.css', 'page.html', 'page.js', 'rows.js', 'source.js', 'theme.js']
  asset = 'annotate/html/' + name
  fs.read(asset) # so that a change makes meson run again
  asset_arguments += '-D@0@_HASH=@1@'.format(name.underscorify().to_upper(), fs.hash(asset, 'md5'))
endforeach
assets = static_library('assets', 'annotate/html/assets.c', c_args: asset_arguments)

core_library = static_library('core', core_sources, dependencies: core_libraries, pic: true,
  gnu_symbol_visibility: 'hidden')
views_library = static_library('views', sources, link_whole: assets, dependencies: libraries)
core = declare_dependency(link_with: [views_library, core_library], dependencies: libraries,
  include_directories: '.')
