/* The fields that say who, where and when. */
#include "script/writers.h"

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

void write_misc(const struct line *line, struct text *out)
{
    size_t start = out->size;
    add_misc_letters(out, line->record_type, layout_misc(line->layout, line->sample));
    text_fill(out, ' ', MAX(6 - (ptrdiff_t)(out->size - start), 1));
}

void write_time_of_day(const struct line *line, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    add_time_of_day(out, plan->recording, line->sample->time, plan->settings->nanoseconds);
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
    line_write(line, line->writers->identity, out);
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
    text_add(out, line->writers->label, line->writers->label_size);
}
