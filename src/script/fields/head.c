/* The fields that say who, where and when. */
#include "perfdata/features.h"
#include "script/writers.h"

#include <time.h>

void write_comm(const struct line *line, struct text *out)
{
    text_add_name(out, line->task->comm, 16);
    text_add_char(out, ' ');
}

void write_bare_comm(const struct line *line, struct text *out)
{
    text_add_name(out, line->task->comm, 0);
    text_add_char(out, ' ');
}

void write_short_comm(const struct line *line, struct text *out)
{
    size_t length = strnlen(line->task->comm, 8);
    text_fill(out, ' ', 8 - (ptrdiff_t)length);
    text_add_escaped(out, line->task->comm, length);
    text_add_char(out, ' ');
}

static void add_column(struct text *out, int32_t value, int width)
{
    text_add_signed(out, value, width);
    text_add_char(out, ' ');
}

void write_pid(const struct line *line, struct text *out)
{
    add_column(out, line->sample->pid, 7);
}

void write_tid(const struct line *line, struct text *out)
{
    add_column(out, line->sample->tid, 7);
}

void write_pid_and_tid(const struct line *line, struct text *out)
{
    text_add_signed(out, line->sample->pid, 7);
    text_add_char(out, '/');
    add_column(out, line->sample->tid, -7);
}

void write_cpu(const struct line *line, struct text *out)
{
    int64_t cpu = line->sample->cpu;
    text_add_char(out, '[');
    text_fill(out, '-', cpu < 0);
    text_add_zero_padded(out, (uint64_t)(cpu < 0 ? -cpu : cpu), cpu < 0 ? 2 : 3);
    text_add_string(out, "] ");
}

void write_bare_cpu(const struct line *line, struct text *out)
{
    add_column(out, line->sample->cpu, 3);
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

void write_misc(const struct line *line, struct text *out)
{
    /* perf reads the CPU mode as bits, so a hypervisor is also kernel and user. */
    static const char *const modes[] = {"", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg"};
    size_t start = out->size;
    uint16_t misc = line_misc(line);
    text_add_string(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
    text_add_string(out, record_letters(line->record_type, misc));
    text_fill(out, ' ', MAX(6 - (ptrdiff_t)(out->size - start), 1));
}

static ALWAYS_INLINE void put_three_digits(char *next, uint32_t value)
{
    next[0] = (char)('0' + value / 100);
    next[1] = (char)('0' + value / 10 % 10);
    next[2] = (char)('0' + value % 10);
}

static ALWAYS_INLINE void add_fraction(struct text *out, uint64_t time, bool nanoseconds)
{
    uint32_t fraction = (uint32_t)(time % NSEC_PER_SEC);
    char *point = text_reserve(out, 10);
    *point = '.';
    put_three_digits(point + 1, fraction / 1000000);
    put_three_digits(point + 4, fraction / 1000 % 1000);
    if (nanoseconds)
        put_three_digits(point + 7, fraction % 1000);
    out->size += nanoseconds ? 10 : 7;
}

void write_time_of_day(const struct line *line, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    const struct clock_reference *clock = &recording_features(plan->recording)->clock;
    uint64_t wall = clock->wall_ns + (line->sample->time - clock->clock_ns);
    time_t seconds = (time_t)(wall / NSEC_PER_SEC);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    const size_t room = 64;
    char *date = text_reserve(out, room);
    out->size += strftime(date, room, "%F %H:%M:%S", &parts);
    add_fraction(out, wall, plan->settings->nanoseconds);
    text_add_char(out, ' ');
}

static ALWAYS_INLINE void add_time(struct text *out, uint64_t time, bool nanoseconds)
{
    text_add_unsigned(out, time / NSEC_PER_SEC, 5);
    add_fraction(out, time, nanoseconds);
    text_add_string(out, ": ");
}

void write_time_us(const struct line *line, struct text *out)
{
    add_time(out, line->sample->time, false);
}

void write_time_ns(const struct line *line, struct text *out)
{
    add_time(out, line->sample->time, true);
}

void write_relative_time(const struct line *line, struct text *out)
{
    struct printer *printer = line->printer;
    const struct script_settings *settings = printer->plan->settings;
    uint64_t time = line->sample->time;
    add_time(out, printer->reference_time ? time - printer->reference_time : 0, settings->nanoseconds);
    if (!printer->reference_time || settings->time_style == TIME_SINCE_PREVIOUS)
        printer->reference_time = time;
}

void write_identity(const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    bool nanoseconds = line->printer->plan->settings->nanoseconds;
    uint64_t second = sample->time / NSEC_PER_SEC;
    struct remembered_identity *known =
        &line->printer
             ->identities[((uint32_t)sample->tid + (uint32_t)sample->cpu * 5) % REMEMBERED_IDENTITIES];
    if (known->task == line->task && known->layout == line->layout && known->second == second &&
        known->pid == sample->pid && known->tid == sample->tid && known->cpu == sample->cpu) {
        memcpy(text_reserve(out, REMEMBERED_SIZE), known->text, REMEMBERED_SIZE);
        out->size += known->size;
        add_fraction(out, sample->time, nanoseconds);
        text_add_string(out, ": ");
        return;
    }
    size_t start = out->size;
    line_write(line, line->layout->identity, out);
    size_t size = out->size - start - strlen(nanoseconds ? ".123456789: " : ".123456: ");
    if (size > REMEMBERED_SIZE)
        return;
    *known = (struct remembered_identity){line->layout, line->task,  second,       sample->pid,
                                          sample->tid,  sample->cpu, (uint8_t)size};
    memcpy(known->text, out->data + start, size);
}

void write_period(const struct line *line, struct text *out)
{
    text_add_unsigned(out, line->sample->period, 10);
    text_add_char(out, ' ');
}

void write_event(const struct line *line, struct text *out)
{
    text_add(out, line->layout->label, line->layout->label_size);
}
