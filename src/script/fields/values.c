/* The fields that print a value of the sample as it is. */
#include "script/records/names.h"
#include "script/trace/synth.h"
#include "script/tracepoint.h"
#include "script/writers.h"

enum {
    BPF_BYTES_PER_LINE = 8
};

void write_tracepoint(const struct line *line, struct text *out)
{
    tracepoint_text(line->printer->tracepoints, line->sample, line->task, out);
}

void write_synth(const struct line *line, struct text *out)
{
    synth_text(line->sample, out);
}

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

/* True if DATA is printable text followed by one or more zeros. */
static bool is_padded_string(struct bytes data)
{
    size_t length = 0;
    while (length < data.size && is_printable(data.data[length]))
        length++;
    for (size_t i = length; i < data.size; i++)
        if (data.data[i])
            return false;
    return length < data.size;
}

void write_bpf_output(const struct line *line, struct text *out)
{
    struct bytes data = line->sample->raw;
    text_add_char(out, '\n');
    for (size_t start = 0; start < data.size; start += BPF_BYTES_PER_LINE) {
        size_t count = MIN(data.size - start, BPF_BYTES_PER_LINE), missing = BPF_BYTES_PER_LINE - count;
        text_add_name(out, start ? "" : "BPF output:", 17);
        text_add_char(out, ' ');
        text_add_zero_padded_hex(out, start, 4);
        text_add_string(out, ": ");
        add_code_bytes(out, (struct bytes){data.data + start, count});
        text_fill(out, ' ', (ptrdiff_t)(3 * missing + 2));
        for (const uint8_t *byte = data.data + start; byte < data.data + start + count; byte++)
            text_add(out, is_printable(*byte) ? (const char *)byte : ".", 1);
        text_fill(out, ' ', (ptrdiff_t)missing);
        text_add_char(out, '\n');
    }
    if (is_padded_string(data))
        text_printf(out, "%17s \"%s\"\n", "BPF string:", (const char *)data.data);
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
    const char *path = hashmap_get(&line->printer->cgroups, line->sample->cgroup);
    text_add_char(out, ' ');
    text_add_name(out, path ? path : "unknown", 0);
}

static void add_registers(struct text *out, const struct arch *arch, const struct sample_registers *registers)
{
    const uint64_t *value = registers->values;
    if (!value)
        return;
    text_add_string(out, " ABI:");
    text_add_unsigned(out, registers->abi, 0);
    text_add_char(out, ' ');
    for (uint64_t mask = registers->mask; mask; mask &= mask - 1) {
        text_add_name(out, arch_register_name(arch, (unsigned)__builtin_ctzll(mask)), 5);
        text_add_string(out, ":0x");
        text_add_hex(out, *value++, 0);
        text_add_char(out, ' ');
    }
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
