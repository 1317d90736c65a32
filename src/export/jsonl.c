/* One JSON object a line. Every member is written with the comma before it, as "type" always comes first. */
#include "base/json.h"
#include "debuginfo/source.h"
#include "decode/branch_stack/branch_stack.h"
#include "export/exporter.h"
#include "export/writers.h"
#include "fields/synth.h"
#include "fields/tracepoint.h"
#include "fields/values.h"
#include "lines/run_printer.h"
#include "perfdata/records.h"

#include <ctype.h>

enum {
    SCHEMA_VERSION = 1
};

/* Those that add_values() has nothing to do with. */
#define USUAL_FIELDS                                                                                         \
    (FIELD(COMM) | FIELD(PID) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(PERIOD) | FIELD(EVENT) |       \
     FIELD(IP) | FIELD(ADDR) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(SRCLINE) | FIELD(INSN) |      \
     FIELD(DISASM))

struct jsonl {
    const struct export_job *job;
    struct run_printer *runs; /* or NULL */
};

struct jsonl_worker {
    const struct export_job *job;
    struct run_worker *runs; /* or NULL */
    struct exporter exporter;
    struct disassembler *disassembler;
    struct tracepoint_printer *tracepoints;
    void *branch_code; /* the lister's state, if it is needed */
    struct text scratch;
    struct text head; /* the members that the last sample began with, and what they were made from */
    struct sample head_sample;
    const struct task *head_task;
};

static ALWAYS_INLINE void add_key(struct text *out, const char *key)
{
    text_add_string(out, ",\"");
    text_add_string(out, key);
    text_add_string(out, "\":");
}

static void add_string(struct text *out, const char *key, const char *value)
{
    add_key(out, key);
    json_add_string(out, value);
}

static void add_integer(struct text *out, const char *key, int64_t value)
{
    add_key(out, key);
    text_add_signed(out, value, 0);
}

static void add_count(struct text *out, const char *key, uint64_t value)
{
    add_key(out, key);
    text_add_unsigned(out, value, 0);
}

/* Addresses and times are strings, because JavaScript's numbers hold only 53 bits. */
static void add_address(struct text *out, const char *key, uint64_t value)
{
    add_key(out, key);
    text_add_string(out, "\"0x");
    text_add_hex(out, value, 0);
    text_add_char(out, '"');
}

static void add_time(struct text *out, uint64_t time)
{
    add_key(out, "time");
    text_add_char(out, '"');
    text_add_unsigned(out, time, 0);
    text_add_char(out, '"');
}

/* Makes the members written since START an object. */
static void close_object(struct text *out, size_t start)
{
    if (out->size == start)
        text_add_char(out, '{');
    out->data[start] = '{';
    text_add_char(out, '}');
}

static void close_array(struct text *out)
{
    out->size -= out->data[out->size - 1] == ',';
    text_add_char(out, ']');
}

static void add_source(struct text *out, field_set fields, const struct function_frame *function)
{
    struct source_line source = function->source;
    if (!function->place.mapping || (!source.path && !place_source(&function->place, &source)) ||
        !source.line)
        return;
    add_string(out, "file", source.path);
    add_count(out, "line", source.line);
    struct bytes code;
    if (fields & FIELD(SRCCODE) && source_text(function->place.mapping->image, source, &code)) {
        add_key(out, "source");
        json_add_bytes(out, (const char *)code.data, code.size);
    }
}

static void add_function(struct text *out, field_set fields, const struct function_frame *function)
{
    const struct place *place = &function->place;
    add_address(out, "ip", place->address);
    if (fields & FIELD(SYM) && function->name)
        add_string(out, "sym", function->name);
    if (fields & FIELD(SYMOFF) && place->symbol)
        add_count(out, "symoff", place->offset);
    if (fields & (FIELD(DSO) | FIELD(DSOFF)) && place->mapping)
        add_string(out, "dso", mapping_name(place->mapping));
    if (fields & FIELD(DSOFF) && place->mapping)
        add_address(out, "dsoff", mapping_dso_offset(place->mapping, place->address));
    if (fields & (FIELD(SRCLINE) | FIELD(SRCCODE)))
        add_source(out, fields, function);
    if (function->inlined)
        text_add_string(out, ",\"inlined\":true");
}

static void add_symbol_place(struct text *out, field_set fields, struct place place)
{
    add_function(out, fields,
                 &(struct function_frame){place, place.symbol ? symbol_name(place.symbol) : NULL});
}

/* True if the text would have a column of indented functions, for which both ends of the branch stand here.
 */
static bool shows_calls(const struct layout *layout)
{
    return layout->is_branch && (layout->fields & FIELD(CALLINDENT));
}

/* The members for ADDRESS. KIND is EXPORT_IP for the sample's own, and otherwise it may be at any level. */
static void add_place(struct text *out, const struct exported *row, enum export_text kind, uint64_t address)
{
    const struct plan *plan = row->exporter->plan;
    uint8_t cpumode = row->sample->cpumode;
    struct text_key key = text_key_anywhere(row->task, cpumode, address, export_style(row, kind));
    if (text_cache_copy(&row->exporter->cache, &key, out))
        return;
    size_t start = out->size;
    struct place place = kind == EXPORT_IP ? place_find(row->task, cpumode, address)
                                           : place_find_anywhere(plan->machine, row->task, cpumode, address);
    if (shows_calls(row->layout) && !(row->layout->fields & (kind == EXPORT_IP ? FIELD(IP) : FIELD(ADDR))))
        place = plan_function(plan, place);
    field_set fields = row->layout->fields | (kind == EXPORT_BRANCH_END ? FIELD(SYM) | FIELD(SYMOFF) : 0) |
                       (shows_calls(row->layout) ? FIELD(SYM) : 0);
    add_symbol_place(out, fields, place);
    text_cache_keep(&row->exporter->cache, &key, out, start);
}

static void add_place_object(struct text *out, const char *key, const struct exported *row,
                             enum export_text kind, uint64_t address)
{
    add_key(out, key);
    size_t start = out->size;
    add_place(out, row, kind, address);
    close_object(out, start);
}

static void add_frame_function(UNUSED void *context, const struct exported *row,
                               const struct function_frame *function, struct text *out)
{
    size_t start = out->size;
    add_function(out, row->layout->fields, function);
    close_object(out, start);
    text_add_char(out, ',');
}

static void add_stack(struct text *out, const struct exported *row)
{
    add_key(out, "stack");
    text_add_char(out, '[');
    export_frames(row, add_frame_function, NULL, out);
    close_array(out);
}

static void add_branches(struct text *out, const struct exported *row)
{
    add_key(out, "branches");
    text_add_char(out, '[');
    for (size_t i = 0; i < row->sample->branch_count; i++) {
        const struct branch_entry *entry = &row->sample->branches[i];
        size_t start = out->size;
        add_place_object(out, "from", row, EXPORT_BRANCH_END, entry->from);
        add_place_object(out, "to", row, EXPORT_BRANCH_END, entry->to);
        if (entry->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)) {
            add_key(out, "mispredicted");
            text_add_string(out, entry->flags & BRANCH_MISPREDICTED ? "true" : "false");
        }
        if (entry->flags & BRANCH_NOT_TAKEN) {
            add_key(out, "not_taken");
            text_add_string(out, "true");
        }
        add_count(out, "cycles", branch_cycles(entry));
        close_object(out, start);
        text_add_char(out, ',');
    }
    close_array(out);
}

static void add_registers(struct text *out, const char *key, const struct exported *row,
                          const struct sample_registers *registers)
{
    if (!registers->values)
        return;
    add_key(out, key);
    size_t start = out->size;
    const uint64_t *value = registers->values;
    const char *previous = "";
    for (uint64_t left = registers->mask; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        const char *name = arch_register_name(row->exporter->plan->arch, number);
        /* Names must be unique, but a vector register has two halves. */
        bool is_unique = strcmp(name, previous) != 0 && strcmp(name, "unknown") != 0;
        char *numbered = is_unique ? NULL : xasprintf("%s#%u", name, number);
        add_address(out, is_unique ? name : numbered, *value++);
        free(numbered);
        previous = name;
    }
    close_object(out, start);
}

static void render_instruction(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct sample *sample = row->sample;
    field_set fields = row->layout->fields;
    uint8_t buffer[INSN_MAX_LENGTH];
    struct bytes code = sample_instruction(sample, row->task, buffer);
    if (!code.size)
        return;
    if (fields & FIELD(INSNLEN))
        add_count(out, "insnlen", code.size);
    if (fields & FIELD(INSN)) {
        worker->scratch.size = 0;
        add_code_bytes(&worker->scratch, code);
        add_string(out, "insn", text_string(&worker->scratch));
    }
    worker->scratch.size = 0;
    if (fields & FIELD(DISASM))
        add_sample_disassembly(&worker->scratch, worker->disassembler, sample, row->task);
    if (worker->scratch.size)
        add_string(out, "disasm", text_string(&worker->scratch));
}

static void add_instruction(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct sample *sample = row->sample;
    struct text_key key =
        text_key_in(row->task, sample->cpumode, sample->ip, export_style(row, EXPORT_INSTRUCTION));
    key.context = sample->isa | sample->instruction.size << 8;
    bool depends_on_it_block = sample->isa == ISA_T32;
    if (!depends_on_it_block && text_cache_copy(&row->exporter->cache, &key, out))
        return;
    size_t start = out->size;
    render_instruction(worker, row, out);
    if (!depends_on_it_block)
        text_cache_keep(&row->exporter->cache, &key, out, start);
}

/* Writes the text in the scratch buffer, which perf would print for a field, without the space around it. */
static void add_scratch(struct jsonl_worker *worker, const char *key, struct text *out)
{
    const char *start = text_string(&worker->scratch), *end = start + worker->scratch.size;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    if (start < end) {
        add_key(out, key);
        json_add_bytes(out, start, (size_t)(end - start));
    }
    worker->scratch.size = 0;
}

static void add_texts(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct plan *plan = worker->job->plan;
    const struct sample *sample = row->sample;
    field_set fields = row->layout->fields;
    struct text *text = &worker->scratch;
    text->size = 0;
    if (fields & FIELD(FLAGS)) {
        add_branch_flags(text, sample->flags);
        add_scratch(worker, "flags", out);
    }
    if (fields & FIELD(TRACE)) {
        tracepoint_text(worker->tracepoints, sample, row->task, text);
        add_scratch(worker, "trace", out);
    }
    if (fields & FIELD(SYNTH)) {
        synth_text(sample, text);
        add_scratch(worker, "synth", out);
    }
    if (fields & FIELD(MISC)) {
        add_misc_letters(text, 0, layout_misc(row->layout, sample));
        add_scratch(worker, "misc", out);
    }
    if (fields & FIELD(TOD)) {
        add_time_of_day(text, plan->recording, sample->time, plan->settings->nanoseconds);
        add_scratch(worker, "tod", out);
    }
    if (fields & FIELD(CGROUP)) {
        const char *path = resolver_cgroup(&worker->exporter.resolver, sample);
        text_add_name(text, path ? path : "unknown", 0);
        add_scratch(worker, "cgroup", out);
    }
    if (fields & FIELD(BPF_OUTPUT)) {
        add_bpf_output(text, sample->raw);
        add_scratch(worker, "bpf_output", out);
    }
    if (fields & BRANCH_CODE_FIELDS) {
        worker->job->branch_code->list(worker->branch_code, sample, row->task, text);
        add_scratch(worker, "branch_code", out);
    }
}

static void add_values(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct sample *sample = row->sample;
    field_set fields = row->layout->fields;
    const struct {
        field_set fields;
        const char *key;
        void (*add)(struct text *out, const char *key, uint64_t value);
        uint64_t value;
    } values[] = {
        {FIELD(WEIGHT), "weight", add_count, sample->weight},
        {FIELD(INS_LAT), "ins_lat", add_count, sample->instruction_latency},
        {FIELD(RETIRE_LAT), "retire_lat", add_count, sample->retire_latency},
        {FIELD(DATA_SRC), "data_src", add_address, sample->data_src},
        {FIELD(PHYS_ADDR), "phys_addr", add_address, sample->phys_addr},
        {FIELD(DATA_PAGE_SIZE), "data_page_size", add_count, sample->data_page_size},
        {FIELD(CODE_PAGE_SIZE), "code_page_size", add_count, sample->code_page_size},
        {sample->cycle_count ? FIELD(IPC) : 0, "instructions", add_count, sample->instruction_count},
        {sample->cycle_count ? FIELD(IPC) : 0, "cycles", add_count, sample->cycle_count},
        {shows_calls(row->layout) ? FIELD(CALLINDENT) : 0, "depth", add_count, sample->call_depth},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        if (fields & values[i].fields)
            values[i].add(out, values[i].key, values[i].value);
    add_texts(worker, row, out);
    if (fields & FIELD(IREGS))
        add_registers(out, "iregs", row, &sample->interrupt_registers);
    if (fields & FIELD(UREGS))
        add_registers(out, "uregs", row, &sample->user_registers);
    if (fields & (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF)) && sample->branches)
        add_branches(out, row);
}

static void render_head(const struct exported *row, struct text *out)
{
    const struct sample *sample = row->sample;
    field_set fields = row->layout->fields;
    text_add_string(out, "{\"type\":\"sample\"");
    add_string(out, "event", sample->event->name);
    if (fields & FIELD(COMM))
        add_string(out, "comm", row->task->comm);
    if (fields & (FIELD(PID) | FIELD(TID))) {
        add_integer(out, "pid", sample->pid);
        add_integer(out, "tid", sample->tid);
    }
    if (fields & FIELD(CPU))
        add_integer(out, "cpu", sample->cpu);
    if (fields & FIELD(TIME))
        add_time(out, sample->time);
    if (fields & FIELD(PERIOD))
        add_count(out, "period", sample->period);
}

/* Consecutive samples of a trace begin alike. */
static void add_head(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct sample *sample = row->sample, *last = &worker->head_sample;
    if (sample->time != last->time || row->task != worker->head_task || sample->event != last->event ||
        sample->cpu != last->cpu || sample->period != last->period || sample->pid != last->pid ||
        sample->tid != last->tid) {
        worker->head.size = 0;
        render_head(row, &worker->head);
        worker->head_sample = *sample;
        worker->head_task = row->task;
    }
    text_add(out, worker->head.data, worker->head.size);
}

static void end_sample(struct jsonl_worker *worker, const struct exported *row, struct text *out)
{
    const struct layout *layout = row->layout;
    if (layout->fields & ~USUAL_FIELDS)
        add_values(worker, row, out);
    if (layout->fields & FIELD(IP) && (layout->has_call_chains || layout->inline_lines))
        add_stack(out, row);
    text_add_string(out, "}\n");
}

static void print_sample(void *state, UNUSED const struct record *record, const struct sample *sample,
                         const struct task *task, struct text *out)
{
    struct jsonl_worker *worker = state;
    struct exported row;
    if (!exporter_admit(&worker->exporter, sample, task, &row))
        return;
    const struct layout *layout = row.layout;
    add_head(worker, &row, out);
    if (layout->fields & FIELD(IP) || shows_calls(layout))
        add_place(out, &row, EXPORT_IP, sample->ip);
    if ((layout->fields & FIELD(ADDR) && layout->addr_is_code) || shows_calls(layout))
        add_place_object(out, "to", &row, EXPORT_TARGET, sample->addr);
    if (layout->fields & FIELD(ADDR))
        add_address(out, "addr", sample->addr);
    if (layout->fields & (FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM)))
        add_instruction(worker, &row, out);
    end_sample(worker, &row, out);
}

static void write_run_head(void *state, const struct sample *sample, const struct task *task,
                           struct text *out)
{
    struct exporter *exporter = &((struct jsonl_worker *)state)->exporter;
    render_head(&(struct exported){exporter, plan_layout(exporter->plan, sample->event), sample, task}, out);
}

/* What print_sample() gives after the head, without the cost of its cache. */
static void write_run_instruction(void *state, const struct sample *sample, const struct task *task,
                                  const struct mapping *mapping, struct text *out)
{
    struct jsonl_worker *worker = state;
    struct exported row = {&worker->exporter, plan_layout(worker->job->plan, sample->event), sample, task};
    field_set fields = row.layout->fields;
    if (fields & FIELD(IP))
        add_symbol_place(out, fields, place_in(mapping, sample->ip));
    render_instruction(worker, &row, out);
    end_sample(worker, &row, out);
}

/* Of the members that come after these two, such a line can only have the flags. */
static void insert_ipc(struct text *out, size_t start, struct flow_ipc ipc)
{
    static const char flags[] = ",\"flags\":";
    const char *found = memmem(out->data + start, out->size - start, flags, strlen(flags));
    size_t end = out->size, place = found ? (size_t)(found - out->data) : end - strlen("}\n");
    add_count(out, "instructions", ipc.instructions);
    add_count(out, "cycles", ipc.cycles);
    char *after = text_reserve(out, end - place);
    memcpy(after, out->data + place, end - place);
    memmove(out->data + place, out->data + end, out->size - place);
}

static const struct run_format run_format = {
    .head = write_run_head,
    .has_long_lines = true,
    .instruction = write_run_instruction,
    .insert_ipc = insert_ipc,
};

static void print_run(void *state, const struct run *run, struct text *out)
{
    run_print(((struct jsonl_worker *)state)->runs, run, out);
}

static bool is_crowded(void *context)
{
    return run_printer_crowded(((const struct jsonl *)context)->runs);
}

static void tidy(void *context)
{
    run_printer_tidy(((struct jsonl *)context)->runs);
}

static void add_gap(struct text *out, const struct auxtrace_error_record *gap)
{
    text_add_string(out, "{\"type\":\"gap\"");
    add_integer(out, "pid", gap->pid);
    add_integer(out, "tid", gap->tid);
    add_integer(out, "cpu", gap->cpu);
    add_time(out, gap->time);
    add_address(out, "ip", gap->ip);
    add_count(out, "code", gap->code);
    add_string(out, "message", gap->message);
    text_add_string(out, "}\n");
}

static void print_gap(UNUSED void *state, const struct flow_item *item, struct text *out)
{
    struct auxtrace_error_record gap = flow_gap_record(item);
    add_gap(out, &gap);
}

static bool admit(void *context, const struct record *record)
{
    const struct plan *plan = ((const struct jsonl *)context)->job->plan;
    return record->type == PERF_RECORD_SAMPLE ||
           (record->type == PERF_RECORD_CGROUP && (plan->fields & FIELD(CGROUP))) ||
           (record->type == PERF_RECORD_AUXTRACE_ERROR && !plan->settings->itrace.disabled);
}

/* perf inject keeps the gaps that it has met as records. */
static void take_record(void *state, const struct record *record, UNUSED const struct sample *identity,
                        UNUSED const struct task *task, struct text *out)
{
    struct jsonl_worker *worker = state;
    resolver_record(&worker->exporter.resolver, record);
    if (record->type == PERF_RECORD_AUXTRACE_ERROR) {
        struct auxtrace_error_record gap = record_auxtrace_error(record);
        add_gap(out, &gap);
    }
}

static void *create_worker(void *context)
{
    const struct jsonl *jsonl = context;
    struct jsonl_worker *worker = xcalloc(1, sizeof(*worker));
    worker->job = jsonl->job;
    if (jsonl->runs)
        worker->runs = run_printer_add_worker(jsonl->runs, worker);
    const struct plan *plan = worker->job->plan;
    exporter_init(&worker->exporter, plan);
    worker->disassembler = disassembler_create(plan->settings->syntax, plan->warnings);
    worker->tracepoints = tracepoint_printer_create(plan->recording, plan->warnings);
    if (plan->fields & BRANCH_CODE_FIELDS)
        worker->branch_code = worker->job->branch_code->create(plan);
    return worker;
}

static void destroy_worker(void *state)
{
    struct jsonl_worker *worker = state;
    if (worker->branch_code)
        worker->job->branch_code->destroy(worker->branch_code);
    tracepoint_printer_destroy(worker->tracepoints);
    disassembler_destroy(worker->disassembler);
    exporter_free(&worker->exporter);
    text_free(&worker->scratch);
    text_free(&worker->head);
    free(worker);
}

void jsonl_write_header(const struct arch *arch, struct text *out)
{
    text_add_string(out, "{\"type\":\"header\"");
    add_count(out, "version", SCHEMA_VERSION);
    if (arch)
        add_string(out, "arch", arch->name);
    text_add_string(out, "}\n");
}

struct error *write_jsonl(const struct export_job *job)
{
    CLEANUP(text_free) struct text header = {0};
    jsonl_write_header(job->plan->arch, &header);
    output_flush(job->output, &header);
    struct jsonl jsonl = {job, run_printer_create(job->plan, job->pipeline, &run_format)};
    struct consumer consumer = {
        .context = &jsonl,
        .ordered = job->plan->ordered,
        .worker_create = create_worker,
        .worker_destroy = destroy_worker,
        .admit = admit,
        .record = take_record,
        .sample = print_sample,
        .run = jsonl.runs ? print_run : NULL,
        .takes_only_plain_runs = jsonl.runs && run_printer_takes_only_plain_runs(jsonl.runs),
        .crowded = jsonl.runs ? is_crowded : NULL,
        .tidy = tidy,
        .error = print_gap,
    };
    struct error *error = pipeline_run(job->pipeline, &consumer, job->output);
    run_printer_destroy(jsonl.runs);
    return error;
}
