/* The fields that print a value of the sample as it is. */
#include "fields/synth.h"
#include "fields/tracepoint.h"
#include "resolve/words.h"
#include "script/records/names.h"
#include "script/writers.h"

void write_tracepoint(const struct line *line, struct text *out)
{
    tracepoint_text(line->printer->tracepoints, line->sample, line->task, out);
}

void write_synth(const struct line *line, struct text *out)
{
    synth_text(line->sample, out);
}

void write_bpf_output(const struct line *line, struct text *out)
{
    add_bpf_output(out, line->sample->raw);
}

void write_data_source(const struct line *line, struct text *out)
{
    size_t start = out->size;
    text_add_hex(out, line->sample->data_src, 16);
    text_add_char(out, ' ');
    add_data_source_words(out, line->sample->data_src);
    size_t length = MIN(out->size - start, DATA_SOURCE_MAX_WIDTH), *width = &line->printer->data_source_width;
    out->size = start + length;
    *width = MAX(*width, length);
    text_fill(out, ' ', (ptrdiff_t)(*width - length));
}

void write_weight(const struct line *line, struct text *out)
{
    text_add_unsigned(out, line->sample->weight, 16);
}

void write_instruction_latency(const struct line *line, struct text *out)
{
    text_add_unsigned(out, line->sample->instruction_latency, 16);
}

void write_retire_latency(const struct line *line, struct text *out)
{
    text_add_unsigned(out, line->sample->retire_latency, 16);
}

void write_cgroup(const struct line *line, struct text *out)
{
    const char *path = resolver_cgroup(&line->printer->resolver, line->sample);
    text_add_char(out, ' ');
    text_add_name(out, path ? path : "unknown", 0);
}

static void add_registers(struct text *out, const struct arch *arch, const struct sample_registers *registers)
{
    if (!registers->values)
        return;
    text_add_string(out, " ABI:");
    text_add_unsigned(out, registers->abi, 0);
    text_add_char(out, ' ');
    add_register_values(out, arch, registers);
}

void write_interrupt_registers(const struct line *line, struct text *out)
{
    add_registers(out, line->printer->plan->arch, &line->sample->interrupt_registers);
}

void write_user_registers(const struct line *line, struct text *out)
{
    add_registers(out, line->printer->plan->arch, &line->sample->user_registers);
}

void write_physical_address(const struct line *line, struct text *out)
{
    text_add_hex(out, line->sample->phys_addr, 16);
}

void write_data_page_size(const struct line *line, struct text *out)
{
    text_add_char(out, ' ');
    text_add_page_size(out, line->sample->data_page_size);
}

void write_code_page_size(const struct line *line, struct text *out)
{
    text_add_char(out, ' ');
    text_add_page_size(out, line->sample->code_page_size);
}
