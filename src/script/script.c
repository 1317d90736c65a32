#include "script/script.h"

#include "base/clock.h"
#include "script/dlfilter.h"
#include "script/event_files.h"
#include "script/other_lines.h"
#include "script/records/records.h"
#include "script/trace/run_format.h"
#include "script/writers.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

enum {
    POLL_INTERVAL_NS = 20000000,
    CALLS_BETWEEN_CLOCKS = 16,
};

struct script {
    const struct plan *plan;
    struct output *output;
    struct line_writers *writers;
    struct dlfilter *dlfilter;       /* or NULL */
    struct event_files *event_files; /* or NULL */
    struct run_printer *runs;        /* or NULL */
    unsigned calls;                  /* of should_stop() */
    uint64_t next_poll_ns;
    bool reader_gone;
};

struct script_worker {
    struct script *script;
    struct printer *printer;
    struct run_worker *runs; /* or NULL */
};

static void *create_worker(void *context)
{
    struct script *script = context;
    struct script_worker *worker = xmalloc(sizeof(*worker));
    *worker = (struct script_worker){script, printer_create(script->plan, script->writers)};
    if (script->runs)
        worker->runs = run_printer_add_worker(script->runs, worker->printer);
    return worker;
}

static void destroy_worker(void *state)
{
    struct script_worker *worker = state;
    printer_destroy(worker->printer);
    free(worker);
}

static size_t *find_indent_width(void *state)
{
    return &((struct script_worker *)state)->printer->indent_width;
}

static bool admit(void *context, const struct record *record)
{
    const struct script *script = context;
    if (record->type != PERF_RECORD_SAMPLE)
        return wants_record(script->plan, record);
    return script->dlfilter || script->plan->settings->dump ||
           filter_passes_time(script->plan->filter, record->time);
}

/* A plug-in prints through stdio, so with one our lines go the same way to stay in order with its. */
static void share_with_dlfilter(const struct script *script, struct text *out)
{
    if (!script->dlfilter)
        return;
    if (out->size && !script->output->failure && fwrite(out->data, 1, out->size, stdout) < out->size)
        script->output->failure = errno;
    if (recording_has_changed(script->plan->recording) && !script->output->failure)
        script->output->failure = ECANCELED;
    out->size = 0;
}

static void print_plain_sample(void *state, UNUSED const struct record *record, const struct sample *sample,
                               const struct task *task, struct text *out)
{
    const struct script_worker *worker = state;
    struct line line = printer_line(worker->printer, sample, task);
    if (line.layout->hidden || !filter_passes(worker->printer->plan->filter, sample, task))
        return;
    if (line.layout->has_call_chains)
        line_expect_call_chain(&line);
    line_write(&line, line.writers->head, out);
    line_write(&line, line.writers->body, out);
}

static void dump_sample(const struct plan *plan, const struct record *record, const struct sample *sample,
                        const struct task *task, struct text *out)
{
    dump_record_text(plan->recording, plan->source, record, task, out);
    if (filter_passes_time(plan->filter, sample->time) && filter_passes_cpu(plan->filter, sample->cpu))
        dump_sample_place_text(sample, task, out);
}

static void print_any_sample(void *state, const struct record *record, const struct sample *sample,
                             const struct task *task, struct text *out)
{
    const struct script_worker *worker = state;
    const struct script *script = worker->script;
    struct line line = printer_line(worker->printer, sample, task);
    if (record && script->plan->settings->dump)
        dump_sample(script->plan, record, sample, task, out);
    if ((script->plan->fields & FIELD(BRSTACKOFF)) && filter_passes_cpu(script->plan->filter, sample->cpu))
        line_visit(&line, sample->cpumode, sample->ip);
    bool shown = (!script->dlfilter || dlfilter_keeps_early(script->dlfilter, &line)) &&
                 filter_passes(worker->printer->plan->filter, sample, task) &&
                 gates_pass(&worker->printer->gates, sample, task) &&
                 (!script->dlfilter || dlfilter_keeps(script->dlfilter, &line)) && !line.layout->hidden;
    if (shown) {
        struct text *text = script->event_files ? event_files_next(script->event_files, sample->event) : out;
        line_write(&line, line.writers->head, text);
        line_write(&line, line.writers->body, text);
    }
    const struct trace_source *source = script->plan->source;
    if (sample->aux.size && script->plan->settings->dump && source && source->ops->dump)
        source->ops->dump(source, record, out);
    share_with_dlfilter(script, out);
}

static void print_record(void *state, const struct record *record, const struct sample *identity,
                         const struct task *task, struct text *out)
{
    const struct script_worker *worker = state;
    write_record(worker->printer, record, identity, task, out);
    share_with_dlfilter(worker->script, out);
}

static void print_run(void *state, const struct run *run, struct text *out)
{
    const struct script_worker *worker = state;
    run_print(worker->runs, run, out);
}

static bool is_crowded(void *context)
{
    const struct script *script = context;
    return run_printer_crowded(script->runs);
}

static void tidy(void *context)
{
    struct script *script = context;
    run_printer_tidy(script->runs);
}

static void print_error(void *state, const struct flow_item *item, struct text *out)
{
    const struct script_worker *worker = state;
    write_trace_error(item, out);
    share_with_dlfilter(worker->script, out);
}

/* A filter may print nothing for a long time, and so not find out by writing that the reader has gone. */
static bool reader_has_gone(const struct output *output)
{
    struct pollfd pipe = {.fd = output->fd};
    return poll(&pipe, 1, 0) > 0 && (pipe.revents & POLLERR);
}

static bool should_stop(void *context)
{
    struct script *script = context;
    if (script->dlfilter && (dlfilter_has_failed(script->dlfilter) || ferror(stdout)))
        return true;
    if (script->event_files)
        return event_files_have_failed(script->event_files);
    uint64_t now = ++script->calls % CALLS_BETWEEN_CLOCKS ? 0 : coarse_time_ns();
    if (now > script->next_poll_ns) {
        script->next_poll_ns = now + POLL_INTERVAL_NS;
        script->reader_gone |= reader_has_gone(script->output);
    }
    return script->reader_gone;
}

static struct error *finish(struct script *script)
{
    struct error *error = NULL;
    if (script->runs)
        run_printer_destroy(script->runs);
    line_writers_destroy(script->writers, script->plan);
    if (script->reader_gone)
        script->output->failure = EPIPE;
    if (script->dlfilter) {
        error = dlfilter_close(script->dlfilter);
        if (fflush(stdout) != 0 && !script->output->failure)
            script->output->failure = errno;
    }
    if (script->event_files) {
        CLEANUP(text_free) struct text summary = {0};
        error = error_first(error, event_files_close(script->event_files, &summary));
        output_flush(script->output, &summary);
    }
    return error_first(error, output_error(script->output));
}

/* Spares the user a download that no line would show. */
static void forgo_downloads(const struct plan *plan, struct image_store *images)
{
    const field_set names = FIELD(SYM) | FIELD(CALLINDENT) | FIELD(TRACE) | FIELD(SRCLINE) | FIELD(SRCCODE) |
                            FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF) | FIELD(DISASM) | BRANCH_CODE_FIELDS;
    const struct filter_options *filter = &plan->settings->filter;
    if ((plan->fields & names) || filter->symbols || filter->stop_symbols || filter->graph_functions ||
        plan->settings->dlfilter || plan->settings->shown_records || plan->settings->dump)
        return;
    bool reads_code = plan->source || (plan->fields & (FIELD(INSN) | FIELD(INSNLEN) | FIELD(DSOFF)));
    vec_for_each (layout, &plan->layouts)
        reads_code |= layout->has_call_chains && (layout->event->attr.sample_type & PERF_SAMPLE_REGS_USER);
    /* On Arm, symbols tell which code is Thumb. */
    if (!reads_code || !plan->arch || (plan->arch->isa != ISA_A32 && plan->arch->isa != ISA_A64))
        image_store_forgo_names(images, !reads_code);
}

struct error *script_run(const struct plan *plan, struct pipeline *pipeline, struct output *output)
{
    forgo_downloads(plan, pipeline->session->setup.images);
    struct script script = {plan, output, line_writers_create(plan),
                            .runs = run_printer_create(plan, pipeline, &script_run_format)};
    struct consumer consumer = {
        .context = &script,
        .ordered = plan->ordered,
        .carried = plan->fields & FIELD(CALLINDENT) ? find_indent_width : NULL,
        .worker_create = create_worker,
        .worker_destroy = destroy_worker,
        .admit = admit,
        .record = print_record,
        .sample = plan->ordered || plan->settings->dump ? print_any_sample : print_plain_sample,
        .run = script.runs ? print_run : NULL,
        .takes_only_plain_runs = script.runs && run_printer_takes_only_plain_runs(script.runs),
        .crowded = script.runs ? is_crowded : NULL,
        .tidy = tidy,
        .error = print_error,
        .stopped = should_stop,
    };
    struct error *error = plan->settings->dlfilter ? dlfilter_open(plan, &script.dlfilter) : NULL;
    if (!error && plan->settings->per_event_files)
        error = event_files_open(plan, &script.event_files);
    if (!error)
        error = pipeline_run(pipeline, &consumer, output);
    return error_first(error, finish(&script));
}

static void *create_lister(const struct plan *plan)
{
    return printer_create(plan, line_writers_create(plan));
}

static void destroy_lister(void *state)
{
    struct printer *printer = state;
    line_writers_destroy((struct line_writers *)printer->writers, printer->plan);
    printer_destroy(printer);
}

static void list_branch_code(void *printer, const struct sample *sample, const struct task *task,
                             struct text *out)
{
    struct line line = printer_line(printer, sample, task);
    write_branch_code(&line, out);
}

const struct field_lister script_branch_code = {create_lister, destroy_lister, list_branch_code};
