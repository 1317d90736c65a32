/* The writers of all fields, in the order in which they are printed. Each file in fields/ has one group. */
#pragma once

#include "script/place_text.h"
#include "script/printer.h"

/* head.c */
field_writer write_comm, write_bare_comm, write_short_comm;
field_writer write_pid, write_tid, write_pid_and_tid;
field_writer write_cpu, write_bare_cpu;
field_writer write_misc;
field_writer write_time_of_day, write_time_us, write_time_ns, write_relative_time;
field_writer write_identity; /* runs a layout's identity, which has the absolute time but not misc or tod */
field_writer write_period, write_event;

/* branch.c */
field_writer write_flags, write_callindent, write_ipc;
void add_ipc(struct text *out, struct flow_ipc ipc);

/*
 * The width of the callindent column for a line that has LENGTH characters in it, if it was WIDTH on the line
 * before. It starts at 0, and changes seldom so that what follows lines up.
 */
static inline size_t callindent_width(size_t width, size_t length)
{
    return length > width || (length && length + 52 < width) ? (length + 4 + 31) / 32 * 32 : width;
}

/* address.c: `ip` is a call chain if there is one. A branch has its source line after its target. */
field_writer write_addr, write_ip;
field_writer write_branch_source, write_branch_target, write_branch_srcline;
field_writer write_insn; /* insnlen, insn and disasm */
field_writer write_newline, write_srccode;

/* "|NUMBER text" of the source line at PLACE, unless it is the last one shown for the line's thread. */
void line_add_source_code(const struct line *line, const struct place *place, struct text *out);

/* call_chain.c */
field_writer write_call_chain, write_inline_lines;

/* Starts to fetch the text of the innermost frame, which is seldom in the processor's cache. */
void line_expect_call_chain(const struct line *line);

/* values.c */
field_writer write_tracepoint, write_synth, write_bpf_output;
field_writer write_weight, write_instruction_latency, write_retire_latency, write_cgroup;
field_writer write_interrupt_registers, write_user_registers;
field_writer write_physical_address, write_data_page_size, write_code_page_size;

/* data_source.c */
field_writer write_data_source;

/* branch_stack.c */
field_writer write_branch_stack; /* the first of brstack, brstacksym and brstackoff that is shown */
field_writer write_counter_legend;

/* "br_cntr: " and the events counted up to entry INDEX of the sample's branch stack. */
void line_add_branch_counters(const struct line *line, size_t index, struct text *out);

/* branch_code.c */
field_writer write_branch_code; /* brstackinsn, brstackinsnlen and brstackdisasm */
