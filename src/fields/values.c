#include "fields/values.h"

#include "perfdata/features.h"
#include "resolve/words.h"

#include <time.h>

enum {
    BPF_BYTES_PER_LINE = 8,
};

void add_branch_flags(struct text *out, uint32_t flags)
{
    text_add_string(out, "  ");
    add_flag_words(out, flags);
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
