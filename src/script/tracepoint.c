#include "script/tracepoint.h"

#include "base/hashmap.h"
#include "perfdata/features.h"
#include "perfdata/tracing_data.h"
#include "script/tracepoint_guard.h"

#include <event-parse.h>
#include <pthread.h>

enum {
    /* Room for any offset and length of 16 bits that a sample gives, and for zeros after them. */
    PAYLOAD_ROOM = 3 << 16,
    MAX_FORMAT_SIZE = 256 << 10,
    MAX_FAILED_TRIALS = 8,
};

/* libtraceevent trusts formats and data alike, so each format is first tried where a crash does no harm. */
enum trust {
    TRUST_NONE,    /* parsing it crashes or hangs */
    TRUST_PARSING, /* some data crashes it, as a divisor or a length may: print each sample in a child */
    TRUST_FULL,
};

struct tracepoint {
    const struct tracepoint_format *format;
    enum trust trust;
    bool parsed;
    struct tep_event *event; /* NULL if the library did not take the format */
};

struct tracepoint_printer {
    const struct recording *recording;
    struct notes *notes;
    struct tracing_data data;
    VEC(struct tracepoint) tracepoints; /* those that the recording's events use */
    struct hashmap by_id;
    struct tep_handle *library;
    struct tep_plugin_list *plugins;
    struct trace_seq text;
    uint8_t *payload; /* PAYLOAD_ROOM bytes: the sample's raw data, then zeros */

    /* What is being printed. */
    struct tracepoint *current;
    struct tep_record record;
    const struct task *task;
};

/* The library's parser and some of its plugins keep their state in globals. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static char *name_kernel_address(void *context, unsigned long long *address, char **module)
{
    const struct task *task = ((struct tracepoint_printer *)context)->task;
    const struct mapping *mapping = task ? task_mapping(task, PERF_RECORD_MISC_KERNEL, *address) : NULL;
    uint64_t offset;
    const struct symbol *symbol = mapping ? mapping_symbol(mapping, *address, &offset) : NULL;
    if (!symbol)
        return NULL;
    *address -= offset;
    *module = image_kind(mapping->image) == IMAGE_MODULE ? (char *)image_short_name(mapping->image) : NULL;
    return (char *)symbol_name(symbol);
}

/* Each line is an address, " : " and the quoted string that lies there in the kernel. */
static void register_strings(struct tracepoint_printer *printer)
{
    struct bytes list = printer->data.printk_formats;
    char *copy = xstrndup(list.data ? (const char *)list.data : "", list.size), *rest = copy;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *string = strstr(line, ": \"");
        if (string && strlen(string) >= strlen(": \"xx\""))
            tep_register_print_string(printer->library, string + 2, strtoull(line, NULL, 16));
    }
    free(copy);
}

static void open_library(struct tracepoint_printer *printer)
{
    printer->library = tep_alloc();
    if (!printer->library || tep_set_function_resolver(printer->library, name_kernel_address, printer))
        out_of_memory();
    printer->plugins = tep_load_plugins(printer->library);
    tep_set_flag(printer->library, TEP_NSEC_OUTPUT);
    tep_set_file_bigendian(printer->library, printer->data.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(printer->library, HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(printer->library, printer->data.long_size == 4 ? 4 : 8);
    register_strings(printer);
    trace_seq_init(&printer->text);
    printer->payload = xcalloc(PAYLOAD_ROOM, 1);
}

static void parse(struct tracepoint_printer *printer, struct tracepoint *tracepoint)
{
    const struct tracepoint_format *format = tracepoint->format;
    tracepoint->parsed = true;
    if (format->text.size <= MAX_FORMAT_SIZE)
        tep_parse_format(printer->library, &tracepoint->event, (const char *)format->text.data,
                         format->text.size, format->system);
    /* If only the print format is faulty, the library keeps the event and shows its fields one by one. */
    if (tracepoint->event && tracepoint->event != tep_find_event(printer->library, (int)format->id))
        tracepoint->event = NULL;
}

/* The library picks the format by the data's first field, which must therefore be right. */
static void set_type(struct tracepoint_printer *printer)
{
    uint64_t id = printer->current->format->id;
    printer->payload[printer->data.big_endian] = (uint8_t)id;
    printer->payload[!printer->data.big_endian] = (uint8_t)(id >> 8);
}

static void print_current(void *context, struct text *out)
{
    struct tracepoint_printer *printer = context;
    set_type(printer);
    printer->record.data = printer->payload;
    trace_seq_reset(&printer->text);
    tep_print_event(printer->library, &printer->text, &printer->record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(&printer->text);
    if (printer->text.state != TRACE_SEQ__GOOD)
        out_of_memory();
    for (const char *rest = printer->text.buffer; *rest;) {
        size_t length = strcspn(rest, "\n");
        text_add_escaped(out, rest, length);
        rest += length;
        if (*rest)
            text_add_char(out, *rest++);
    }
}

/* In a child: tries the formats from the current one on, and reports each level of trust that is earned. */
static void try_formats(void *context, int fd)
{
    struct tracepoint_printer *printer = context;
    struct text ignored = {0};
    for (; printer->current <= vec_last(&printer->tracepoints); printer->current++) {
        parse(printer, printer->current);
        guard_report(fd, "p", 1);
        for (int fill = 0; fill <= 0x7f && printer->current->event; fill += 0x7f) {
            printer->record.size = 1024;
            memset(printer->payload, fill, (size_t)printer->record.size);
            print_current(printer, &ignored);
        }
        guard_report(fd, "f", 1);
    }
}

static void judge_formats(struct tracepoint_printer *printer)
{
    size_t judged = 0, count = printer->tracepoints.count;
    struct text steps = {0};
    for (int failures = 0; judged < count && failures < MAX_FAILED_TRIALS; steps.size = 0) {
        printer->current = &printer->tracepoints.items[judged];
        enum guard_result result = guard_run(try_formats, printer, &steps);
        /* Where no process can be made, formats have to be believed. */
        size_t passed = result == GUARD_UNAVAILABLE ? count - judged : steps.size / 2;
        for (; passed && judged < count; passed--)
            printer->tracepoints.items[judged++].trust = TRUST_FULL;
        if (judged < count)
            printer->tracepoints.items[judged++].trust = steps.size % 2 ? TRUST_PARSING : TRUST_NONE;
        failures += result == GUARD_TIMED_OUT;
    }
    text_free(&steps);
}

static void find_tracepoints(struct tracepoint_printer *printer)
{
    size_t count = recording_event_count(printer->recording);
    vec_reserve(&printer->tracepoints, count);
    for (size_t i = 0; i < count; i++) {
        const struct perf_event_attr *attr = &recording_event(printer->recording, i)->attr;
        const struct tracepoint_format *format = tracing_data_find(&printer->data, attr->config);
        if (attr->type == PERF_TYPE_TRACEPOINT && format && !hashmap_get(&printer->by_id, attr->config)) {
            vec_push(&printer->tracepoints, (struct tracepoint){format});
            hashmap_put(&printer->by_id, attr->config, vec_last(&printer->tracepoints));
        }
    }
}

struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording, struct notes *notes)
{
    struct tracepoint_printer *printer = xcalloc(1, sizeof(*printer));
    printer->recording = recording;
    printer->notes = notes;
    tracing_data_parse(recording_features(recording)->sections[FEATURE_TRACING_DATA], &printer->data);
    find_tracepoints(printer);
    if (printer->tracepoints.count) {
        pthread_mutex_lock(&library_lock);
        open_library(printer);
        judge_formats(printer);
        pthread_mutex_unlock(&library_lock);
    }
    return printer;
}

void tracepoint_printer_destroy(struct tracepoint_printer *printer)
{
    if (!printer)
        return;
    if (printer->library) {
        pthread_mutex_lock(&library_lock);
        trace_seq_destroy(&printer->text);
        tep_unload_plugins(printer->plugins, printer->library);
        tep_free(printer->library);
        pthread_mutex_unlock(&library_lock);
    }
    free(printer->payload);
    hashmap_free(&printer->by_id);
    vec_free(&printer->tracepoints);
    tracing_data_free(&printer->data);
    free(printer);
}

static void print_in_child(void *context, int fd)
{
    struct tracepoint_printer *printer = context;
    struct text text = {0};
    /* Looking up a symbol may take a lock that a thread of the parent held. */
    printer->task = NULL;
    print_current(printer, &text);
    guard_report(fd, text.data, text.size);
}

/* Returns false if the library could not be made to print it. */
static bool print_safely(struct tracepoint_printer *printer, struct text *out)
{
    struct tracepoint *tracepoint = printer->current;
    if (tracepoint->trust == TRUST_PARSING) {
        size_t start = out->size;
        enum guard_result result = guard_run(print_in_child, printer, out);
        if (result == GUARD_TIMED_OUT)
            tracepoint->trust = TRUST_NONE;
        if (result != GUARD_FINISHED)
            out->size = start;
        return result == GUARD_FINISHED;
    }
    if (tracepoint->event->handler)
        pthread_mutex_lock(&library_lock);
    print_current(printer, out);
    if (tracepoint->event->handler)
        pthread_mutex_unlock(&library_lock);
    return true;
}

void tracepoint_text(struct tracepoint_printer *printer, const struct sample *sample, const struct task *task,
                     struct text *out)
{
    if (sample->event->attr.type != PERF_TYPE_TRACEPOINT || !sample->raw.data)
        return;
    struct tracepoint *tracepoint = hashmap_get(&printer->by_id, sample->event->attr.config);
    if (tracepoint && tracepoint->trust != TRUST_NONE && !tracepoint->parsed) {
        pthread_mutex_lock(&library_lock);
        parse(printer, tracepoint);
        pthread_mutex_unlock(&library_lock);
    }
    if (!tracepoint || tracepoint->trust == TRUST_NONE || !tracepoint->event) {
        notes_add(printer->notes,
                  "%s: the format of tracepoint %s is missing or damaged, so its fields are not shown",
                  recording_name(printer->recording), sample->event->name);
        return;
    }
    printer->current = tracepoint;
    printer->task = task;
    printer->record = (struct tep_record){.size = (int)sample->raw.size, .cpu = sample->cpu};
    memcpy(printer->payload, sample->raw.data, sample->raw.size);
    if (!print_safely(printer, out))
        notes_add(printer->notes,
                  "%s: some samples of tracepoint %s do not fit its format, so their fields are not shown",
                  recording_name(printer->recording), sample->event->name);
    memset(printer->payload, 0, sample->raw.size);
}
