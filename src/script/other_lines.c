#include "script/other_lines.h"

#include "perfdata/records.h"
#include "script/records/records.h"

#include <inttypes.h>

static bool is_shown(const struct script_settings *settings, uint32_t type)
{
    if (type == PERF_RECORD_BPF_METADATA)
        type = PERF_RECORD_BPF_EVENT;
    return type < 64 && (settings->shown_records >> type & 1);
}

bool wants_record(const struct plan *plan, const struct record *record)
{
    const struct script_settings *settings = plan->settings;
    switch (record->type) {
    case PERF_RECORD_FINISHED_ROUND:
        return settings->dump || settings->show_rounds;
    case PERF_RECORD_AUXTRACE_ERROR:
    case PERF_RECORD_HEADER_FEATURE:
        return true;
    case PERF_RECORD_CGROUP:
        return settings->dump || is_shown(settings, record->type) || (plan->fields & FIELD(CGROUP));
    default:
        return settings->dump || is_shown(settings, record->type);
    }
}

static void add_error_line(struct text *out, const struct auxtrace_error_record *error)
{
    text_printf(out, " %s error type %u time ", error->type == 1 ? "instruction trace" : "unknown AUX",
                error->type);
    if (error->time)
        text_printf(out, "%" PRIu64 ".%09" PRIu64, error->time / NSEC_PER_SEC, error->time % NSEC_PER_SEC);
    else
        text_add_char(out, '0');
    if (error->machine_pid)
        text_printf(out, " machine_pid %d vcpu %d", error->machine_pid, error->vcpu);
    text_printf(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: ", error->cpu, error->pid, error->tid,
                error->ip, error->code);
    text_add_name(out, error->message, 0);
    text_add_char(out, '\n');
}

void write_trace_error(const struct flow_item *item, struct text *out)
{
    struct auxtrace_error_record error = flow_gap_record(item);
    add_error_line(out, &error);
}

/* Without sample_id_all a record has no identity fields, and perf makes do with what its body says. */
static struct sample identity_from_body(const struct record *record, const struct sample *identity,
                                        const struct task *task)
{
    struct sample made = *identity;
    bool has_time = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
    made.time = has_time ? record_task(record).time : 0;
    made.cpu = 0;
    made.pid = task->pid;
    made.tid = task->tid;
    return made;
}

static void write_shown_record(struct printer *printer, const struct record *record,
                               const struct sample *identity, const struct task *task, struct text *out)
{
    const struct event *event = record->event;
    struct sample sample =
        event && !event->attr.sample_id_all ? identity_from_body(record, identity, task) : *identity;
    if (!filter_passes_cpu(printer->plan->filter, sample.cpu))
        return;
    if (event) {
        sample.event = event;
        struct line line = printer_line(printer, &sample, task);
        line.record_type = record->type;
        line_write(&line, line.writers->identity, out);
    }
    record_text(record, task, out);
}

void write_record(struct printer *printer, const struct record *record, const struct sample *identity,
                  const struct task *task, struct text *out)
{
    const struct plan *plan = printer->plan;
    const struct script_settings *settings = plan->settings;
    if (settings->dump)
        dump_record_text(plan->recording, plan->source, record, task, out);
    resolver_record(&printer->resolver, record);
    if (record->type == PERF_RECORD_FINISHED_ROUND && settings->show_rounds) {
        record_text(record, task, out);
    } else if (record->type == PERF_RECORD_HEADER_FEATURE && (settings->header || settings->full_header)) {
        feature_record_text(plan->recording, record, settings->full_header, out);
    } else if (record->type == PERF_RECORD_AUXTRACE_ERROR && !settings->itrace.disabled) {
        struct auxtrace_error_record error = record_auxtrace_error(record);
        add_error_line(out, &error);
    } else if (is_shown(settings, record->type)) {
        write_shown_record(printer, record, identity, task, out);
    }
}
