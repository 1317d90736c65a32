/* The fields that only samples made from a trace fill in. */
#include "script/writers.h"

enum {
    STATE_FLAGS = BRANCH_FLAG_IN_TX | BRANCH_FLAG_INTR_DISABLE | BRANCH_FLAG_INTR_TOGGLE,
    FLAGS_WIDTH = 21,
};

static const char *branch_name(uint32_t flags)
{
    /* Every named combination has BRANCH_FLAG_BRANCH. */
    switch (flags ^ BRANCH_FLAG_BRANCH) {
    case 0:
        return "jmp";
    case BRANCH_FLAG_CONDITIONAL:
        return "jcc";
    case BRANCH_FLAG_CALL:
        return "call";
    case BRANCH_FLAG_RETURN:
        return "return";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_INTERRUPT:
        return "int";
    case BRANCH_FLAG_RETURN | BRANCH_FLAG_INTERRUPT:
        return "iret";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_SYSCALL:
        return "syscall";
    case BRANCH_FLAG_RETURN | BRANCH_FLAG_SYSCALL:
        return "sysret";
    case BRANCH_FLAG_ASYNC:
        return "async";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_INTERRUPT:
        return "hw int";
    case BRANCH_FLAG_TX_ABORT:
        return "tx abrt";
    case BRANCH_FLAG_TRACE_BEGIN:
        return "tr strt";
    case BRANCH_FLAG_TRACE_END:
        return "tr end";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_VM_ENTRY:
        return "vmentry";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_VM_EXIT:
        return "vmexit";
    default:
        return NULL;
    }
}

static void add_flag_letters(struct text *out, uint32_t flags)
{
    static const char letters[] = "bcrosyiABExghDt";
    for (; flags; flags &= flags - 1) {
        size_t bit = (size_t)__builtin_ctz(flags);
        text_add(out, bit < sizeof(letters) - 1 ? &letters[bit] : "?", 1);
    }
}

/* Names a kind of branch, which may also begin or end the trace. False if there is no name for it. */
static bool add_branch_name(struct text *out, uint32_t kind)
{
    static const struct {
        uint32_t flag;
        const char *prefix;
    } edges[] = {{0, ""}, {BRANCH_FLAG_TRACE_BEGIN, "tr strt "}, {BRANCH_FLAG_TRACE_END, "tr end  "}};
    for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
        const char *name = branch_name(kind & ~edges[i].flag);
        if (name) {
            text_add_string(out, edges[i].prefix);
            text_add_string(out, name);
            return true;
        }
    }
    return false;
}

void add_branch_flags(struct text *out, uint32_t flags)
{
    text_add_string(out, "  ");
    size_t start = out->size;
    uint32_t state = flags & STATE_FLAGS;
    if (!add_branch_name(out, flags & ~state)) {
        add_flag_letters(out, flags);
    } else if (state) {
        text_fill(out, ' ', FLAGS_WIDTH - 2 - __builtin_popcount(state) - (ptrdiff_t)(out->size - start));
        text_add_char(out, '(');
        add_flag_letters(out, state);
        text_add_char(out, ')');
    }
    text_fill(out, ' ', FLAGS_WIDTH - (ptrdiff_t)(out->size - start));
    text_add_char(out, ' ');
}

void write_flags(const struct line *line, struct text *out)
{
    add_branch_flags(out, line->sample->flags);
}

struct place line_called_function(const struct line *line)
{
    const struct sample *sample = line->sample;
    if (sample->flags & (BRANCH_FLAG_CALL | BRANCH_FLAG_TRACE_BEGIN))
        return line->layout->addr_is_code
                   ? place_find_anywhere(line->printer->plan, line->task, sample->cpumode, sample->addr)
                   : place_in(NULL, sample->addr);
    if (sample->flags & (BRANCH_FLAG_RETURN | BRANCH_FLAG_TRACE_END))
        return place_find(line->task, sample->cpumode, sample->ip);
    return place_in(NULL, 0);
}

void write_callindent(const struct line *line, struct text *out)
{
    struct printer *printer = line->printer;
    const struct sample *sample = line->sample;
    add_callindent_dso(out, printer->plan, line->layout->fields,
                       task_mapping(line->task, sample->cpumode, sample->ip));
    size_t start = out->size;
    struct place function = line_called_function(line);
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

void write_ipc(const struct line *line, struct text *out)
{
    uint64_t instructions = line->sample->instruction_count, cycles = line->sample->cycle_count;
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
