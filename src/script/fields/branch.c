/* The fields that only samples made from a trace fill in. */
#include "script/writers.h"

void write_flags(const struct line *line, struct text *out)
{
    add_branch_flags(out, line->sample->flags);
}

void write_callindent(const struct line *line, struct text *out)
{
    struct printer *printer = line->printer;
    const struct sample *sample = line->sample;
    add_callindent_dso(out, printer->plan, line->layout->fields,
                       task_mapping(line->task, sample->cpumode, sample->ip));
    size_t start = out->size;
    struct place function =
        plan_function(printer->plan, sample_called_function(printer->plan->machine, sample, line->task));
    if (function.symbol || function.address) {
        /* A return has left the stack already, but lines up with its call. */
        text_fill(out, ' ', 4 * ((ptrdiff_t)sample->call_depth + !!(sample->flags & BRANCH_FLAG_RETURN)));
        if (function.symbol)
            text_add_symbol(out, function.symbol);
        else
            text_add_hex(out, function.address, 16);
    }
    size_t length = out->size - start;
    printer->indent_width = callindent_width(printer->indent_width, length);
    text_fill(out, ' ', (ptrdiff_t)(printer->indent_width - length));
}

void add_ipc(struct text *out, struct flow_ipc ipc)
{
    uint64_t instructions = ipc.instructions, cycles = ipc.cycles;
    if (!instructions || !cycles)
        return;
    uint64_t hundredths = instructions * 100 / cycles;
    text_add_string(out, " \t IPC: ");
    text_add_unsigned(out, hundredths / 100, 0);
    text_add_char(out, '.');
    text_add_zero_padded(out, hundredths % 100, 2);
    text_add_string(out, " (");
    text_add_unsigned(out, instructions, 0);
    text_add_char(out, '/');
    text_add_unsigned(out, cycles, 0);
    text_add_string(out, ") ");
}

void write_ipc(const struct line *line, struct text *out)
{
    add_ipc(out, (struct flow_ipc){line->sample->instruction_count, line->sample->cycle_count});
}
