#include "fields/values.h"

#include "perfdata/features.h"
#include "perfdata/sample.h"

#include <time.h>

enum {
    STATE_FLAGS = BRANCH_FLAG_IN_TX | BRANCH_FLAG_INTR_DISABLE | BRANCH_FLAG_INTR_TOGGLE,
    FLAGS_WIDTH = 21,
    BPF_BYTES_PER_LINE = 8,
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

/* The letters for the high bits of misc, whose meaning depends on the type of record. */
static const char *record_letters(uint32_t type, uint16_t misc)
{
    switch (type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return misc & PERF_RECORD_MISC_MMAP_DATA ? "M" : "";
    case PERF_RECORD_COMM:
        return misc & PERF_RECORD_MISC_COMM_EXEC ? "E" : "";
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        if (misc & PERF_RECORD_MISC_SWITCH_OUT)
            return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
        return "";
    default:
        return "";
    }
}

void add_misc_letters(struct text *out, uint32_t type, uint16_t misc)
{
    /* perf reads the CPU mode as bits, so a hypervisor is also kernel and user. */
    static const char *const modes[] = {"", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg"};
    text_add_string(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
    text_add_string(out, record_letters(type, misc));
}

void add_time_of_day(struct text *out, const struct recording *recording, uint64_t time, bool nanoseconds)
{
    const struct clock_reference *clock = &recording_features(recording)->clock;
    uint64_t wall = clock->wall_ns + (time - clock->clock_ns);
    time_t seconds = (time_t)(wall / NSEC_PER_SEC);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    const size_t room = 64;
    char *date = text_reserve(out, room);
    out->size += strftime(date, room, "%F %H:%M:%S", &parts);
    add_fraction(out, wall, nanoseconds);
}

void add_code_bytes(struct text *out, struct bytes code)
{
    for (size_t i = 0; i < code.size; i++) {
        text_fill(out, ' ', i > 0);
        text_add_zero_padded_hex(out, code.data[i], 2);
    }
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

void add_bpf_output(struct text *out, struct bytes data)
{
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
