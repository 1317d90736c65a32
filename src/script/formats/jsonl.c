/* One JSON object a line. Every member is written with the comma before it, as "type" always comes first. */
#include "base/json.h"
#include "debuginfo/source.h"
#include "decode/branch_stack/branch_stack.h"
#include "script/formats/frame_walk.h"
#include "script/formats/writers.h"
#include "script/other_lines.h"
#include "script/writers.h"

#include <ctype.h>

enum {
    SCHEMA_VERSION = 1
};

/* Those that add_values() has nothing to do with. */
#define USUAL_FIELDS                                                                                         \
    (FIELD(COMM) | FIELD(PID) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(PERIOD) | FIELD(EVENT) |       \
     FIELD(IP) | FIELD(ADDR) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(SRCLINE) | FIELD(INSN) |      \
     FIELD(DISASM))

struct jsonl_worker {
    struct printer *printer;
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
    if (fields & FIELD(SRCCODE) &&
        source_file_line(source_file_open(function->place.mapping->image, source.path), source.line, &code)) {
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

/* The members for ADDRESS. KIND is TEXT_IP for the sample's own, and otherwise it may be at any level. */
static void add_place(struct text *out, const struct line *line, enum text_kind kind, uint64_t address)
{
    uint8_t cpumode = line->sample->cpumode;
    struct text_key key = line_key_anywhere(line, kind, address);
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    struct place place = kind == TEXT_IP
                             ? place_find(line->task, cpumode, address)
                             : place_find_anywhere(line->printer->plan, line->task, cpumode, address);
    field_set fields = line->layout->fields | (kind == TEXT_BRANCH_PAIR ? FIELD(SYM) | FIELD(SYMOFF) : 0);
    add_function(out, fields,
                 &(struct function_frame){place, place.symbol ? symbol_name(place.symbol) : NULL});
    text_cache_keep(&line->printer->cache, &key, out, start);
}

static void add_place_object(struct text *out, const char *key, const struct line *line, enum text_kind kind,
                             uint64_t address)
{
    add_key(out, key);
    size_t start = out->size;
    add_place(out, line, kind, address);
    close_object(out, start);
}

static void add_frame_function(UNUSED void *context, const struct line *line,
                               const struct function_frame *function, struct text *out)
{
    size_t start = out->size;
    add_function(out, line->layout->fields, function);
    close_object(out, start);
    text_add_char(out, ',');
}

static void add_stack(struct text *out, const struct line *line)
{
    add_key(out, "stack");
    text_add_char(out, '[');
    walk_frames(line, add_frame_function, NULL, out);
    close_array(out);
}

static void add_branches(struct text *out, const struct line *line)
{
    add_key(out, "branches");
    text_add_char(out, '[');
    for (size_t i = 0; i < line->sample->branch_count; i++) {
        const struct branch_entry *entry = &line->sample->branches[i];
        size_t start = out->size;
        add_place_object(out, "from", line, TEXT_BRANCH_PAIR, entry->from);
        add_place_object(out, "to", line, TEXT_BRANCH_PAIR, entry->to);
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

static void add_registers(struct text *out, const char *key, const struct line *line,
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
        const char *name = arch_register_name(line->printer->plan->arch, number);
        /* Names must be unique, but a vector register has two halves. */
        bool is_unique = strcmp(name, previous) != 0 && strcmp(name, "unknown") != 0;
        char *numbered = is_unique ? NULL : xasprintf("%s#%u", name, number);
        add_address(out, is_unique ? name : numbered, *value++);
        free(numbered);
        previous = name;
    }
    close_object(out, start);
}

static void render_instruction(struct jsonl_worker *worker, const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    field_set fields = line->layout->fields;
    uint8_t buffer[INSN_MAX_LENGTH];
    struct bytes code = line_instruction(line, buffer);
    const struct mapping *mapping = task_mapping(line->task, sample->cpumode, sample->ip);
    if (!code.size)
        return;
    if (fields & FIELD(INSNLEN))
        add_count(out, "insnlen", code.size);
    if (fields & FIELD(INSN)) {
        worker->scratch.size = 0;
        add_code_bytes(&worker->scratch, code);
        add_string(out, "insn", text_string(&worker->scratch));
    }
    if (fields & FIELD(DISASM) && (sample->isa || mapping)) {
        worker->scratch.size = 0;
        add_disassembly(&worker->scratch, line->printer->disassembler, line->task, mapping,
                        sample->isa ? sample->isa : mapping_isa(mapping, sample->ip), code, sample->ip);
        add_string(out, "disasm", text_string(&worker->scratch));
    }
}

static void add_instruction(struct jsonl_worker *worker, const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    struct text_key key = line_key(line, TEXT_INSTRUCTION, sample->cpumode, sample->ip);
    key.context = sample->isa | sample->instruction.size << 8;
    bool depends_on_it_block = sample->isa == ISA_T32;
    if (!depends_on_it_block && text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    render_instruction(worker, line, out);
    if (!depends_on_it_block)
        text_cache_keep(&line->printer->cache, &key, out, start);
}

/* Fields that are free text, and are written as the text format has them. */
static const struct text_field {
    field_set fields;
    const char *key;
    field_writer *writer;
} text_fields[] = {
    {FIELD(FLAGS), "flags", write_flags},
    {FIELD(TRACE), "trace", write_tracepoint},
    {FIELD(SYNTH), "synth", write_synth},
    {FIELD(MISC), "misc", write_misc},
    {FIELD(TOD), "tod", write_time_of_day},
    {FIELD(CGROUP), "cgroup", write_cgroup},
    {FIELD(BPF_OUTPUT), "bpf_output", write_bpf_output},
    {BRANCH_CODE_FIELDS, "branch_code", write_branch_code},
};

static bool layout_has_writer(const struct layout *layout, field_writer *writer)
{
    for (size_t i = 0; i < LAYOUT_MAX_WRITERS; i++)
        if (layout->head[i] == writer || layout->body[i] == writer)
            return true;
    return false;
}

static void add_text_field(struct jsonl_worker *worker, const struct line *line,
                           const struct text_field *field, struct text *out)
{
    worker->scratch.size = 0;
    field->writer(line, &worker->scratch);
    const char *start = text_string(&worker->scratch), *end = start + worker->scratch.size;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    if (start < end) {
        add_key(out, field->key);
        json_add_bytes(out, start, (size_t)(end - start));
    }
}

static void add_values(struct jsonl_worker *worker, const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    field_set fields = line->layout->fields;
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
        {line->layout->is_branch ? FIELD(CALLINDENT) : 0, "depth", add_count, sample->call_depth},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        if (fields & values[i].fields)
            values[i].add(out, values[i].key, values[i].value);
    for (size_t i = 0; i < ARRAY_SIZE(text_fields); i++)
        if (fields & text_fields[i].fields && layout_has_writer(line->layout, text_fields[i].writer))
            add_text_field(worker, line, &text_fields[i], out);
    if (fields & FIELD(IREGS))
        add_registers(out, "iregs", line, &sample->interrupt_registers);
    if (fields & FIELD(UREGS))
        add_registers(out, "uregs", line, &sample->user_registers);
    if (fields & (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF)) && sample->branches)
        add_branches(out, line);
}

static void render_head(const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    field_set fields = line->layout->fields;
    text_add_string(out, "{\"type\":\"sample\"");
    add_string(out, "event", sample->event->name);
    if (fields & FIELD(COMM))
        add_string(out, "comm", line->task->comm);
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
static void add_head(struct jsonl_worker *worker, const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample, *last = &worker->head_sample;
    if (sample->time != last->time || line->task != worker->head_task || sample->event != last->event ||
        sample->cpu != last->cpu || sample->period != last->period || sample->pid != last->pid ||
        sample->tid != last->tid) {
        worker->head.size = 0;
        render_head(line, &worker->head);
        worker->head_sample = *sample;
        worker->head_task = line->task;
    }
    text_add(out, worker->head.data, worker->head.size);
}

static void print_sample(void *state, UNUSED const struct record *record, const struct sample *sample,
                         const struct task *task, struct text *out)
{
    struct jsonl_worker *worker = state;
    struct line line = printer_line(worker->printer, sample, task);
    if (!line_is_shown(&line))
        return;
    const struct layout *layout = line.layout;
    add_head(worker, &line, out);
    if (layout->fields & FIELD(IP))
        add_place(out, &line, TEXT_IP, sample->ip);
    if (layout->fields & FIELD(ADDR) && layout->addr_is_code)
        add_place_object(out, "to", &line, TEXT_ADDR, sample->addr);
    if (layout->fields & FIELD(ADDR))
        add_address(out, "addr", sample->addr);
    if (layout->fields & (FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM)))
        add_instruction(worker, &line, out);
    if (layout->fields & ~USUAL_FIELDS)
        add_values(worker, &line, out);
    if (layout->fields & FIELD(IP) && (layout->has_call_chains || layout->inline_lines))
        add_stack(out, &line);
    text_add_string(out, "}\n");
}

static void print_gap(UNUSED void *state, const struct flow_item *item, struct text *out)
{
    text_add_string(out, "{\"type\":\"gap\"");
    add_integer(out, "pid", item->task ? item->task->pid : -1);
    add_integer(out, "tid", item->task ? item->task->tid : -1);
    add_integer(out, "cpu", item->cpu);
    add_time(out, item->time);
    add_address(out, "ip", item->event->from);
    add_count(out, "code", gap_perf_code(item->event->reason));
    add_string(out, "message", gap_perf_message(item->event->reason));
    text_add_string(out, "}\n");
}

static bool admit(void *plan, const struct record *record)
{
    return record->type == PERF_RECORD_SAMPLE || wants_record(plan, record);
}

/* No records are shown, but the cgroup field learns from them. */
static void take_record(void *state, const struct record *record, const struct sample *identity,
                        const struct task *task, struct text *out)
{
    const struct jsonl_worker *worker = state;
    write_record(worker->printer, record, identity, task, out);
}

static void *create_worker(void *plan)
{
    struct jsonl_worker *worker = xcalloc(1, sizeof(*worker));
    worker->printer = printer_create(plan);
    return worker;
}

static void destroy_worker(void *state)
{
    struct jsonl_worker *worker = state;
    printer_destroy(worker->printer);
    text_free(&worker->scratch);
    text_free(&worker->head);
    free(worker);
}

struct error *write_jsonl(const struct plan *plan, struct pipeline *pipeline, struct output *output)
{
    CLEANUP(text_free) struct text header = {0};
    text_add_string(&header, "{\"type\":\"header\"");
    add_count(&header, "version", SCHEMA_VERSION);
    if (plan->arch)
        add_string(&header, "arch", plan->arch->name);
    text_add_string(&header, "}\n");
    output_flush(output, &header);
    struct consumer consumer = {
        .context = (void *)plan,
        .ordered = plan->ordered,
        .worker_create = create_worker,
        .worker_destroy = destroy_worker,
        .admit = admit,
        .record = take_record,
        .sample = print_sample,
        .error = print_gap,
    };
    return pipeline_run(pipeline, &consumer, output);
}
