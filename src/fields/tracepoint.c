#include "fields/tracepoint.h"

#include "base/hashmap.h"
#include "fields/tracepoint_guard.h"
#include "perfdata/features.h"
#include "perfdata/tracing_data.h"

#include <event-parse.h>
#include <pthread.h>

enum {
    /* Room for any offset and length of 16 bits that a sample gives, and for zeros after them. */
    PAYLOAD_ROOM = 3 << 16,
    MAX_FORMAT_SIZE = 256 << 10,
    MAX_SLOW_FORMATS = 8,
};

struct tracepoint {
    const struct tracepoint_format *format;
    bool trusted; /* libtraceevent believes any format, and this one neither crashed nor hung it in a child */
    bool parsed;
    struct tep_event *event; /* NULL if the library did not take the format */
};

struct tracepoint_printer {
    const struct recording *recording;
    struct warnings *warnings;
    struct tracing_data data;
    VEC(struct tracepoint) tracepoints; /* those that the recording's events use */
    struct hashmap by_id;
    struct tep_handle *library;
    struct tep_plugin_list *plugins;
    struct trace_seq text;
    uint8_t *payload; /* PAYLOAD_ROOM bytes: the sample's raw data, then zeros; fenced */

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
    printer->payload = guard_map_fenced(PAYLOAD_ROOM);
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

static void print_event(void *context)
{
    struct tracepoint_printer *printer = context;
    tep_print_event(printer->library, &printer->text, &printer->record, "%s", TEP_PRINT_INFO);
}

/* Sets printer->text. Returns false if the data holds a divisor, index or length that the library fell over.
 */
static bool print_current(struct tracepoint_printer *printer)
{
    set_type(printer);
    printer->record.data = printer->payload;
    trace_seq_reset(&printer->text);
    if (!guard_call(print_event, printer))
        return false;
    trace_seq_terminate(&printer->text);
    if (printer->text.state != TRACE_SEQ__GOOD)
        out_of_memory();
    return true;
}

/* In a child: tries the formats from the current one on, and reports a byte for each that passes. */
static void try_formats(void *context, int fd)
{
    struct tracepoint_printer *printer = context;
    for (; printer->current <= vec_last(&printer->tracepoints); printer->current++) {
        parse(printer, printer->current);
        for (int fill = 0; fill <= 0x7f && printer->current->event; fill += 0x7f) {
            printer->record.size = 1024;
            memset(printer->payload, fill, (size_t)printer->record.size);
            print_current(printer);
        }
        guard_report(fd);
    }
}

static void judge_formats(struct tracepoint_printer *printer)
{
    size_t judged = 0, count = printer->tracepoints.count;
    /* Each round but the last ends at a format that fails, and the next starts after it. */
    for (int slow = 0; judged < count && slow < MAX_SLOW_FORMATS; judged++) {
        printer->current = &printer->tracepoints.items[judged];
        size_t passed;
        enum guard_result result = guard_run(try_formats, printer, &passed);
        /* Where no process can be made, formats have to be believed. */
        for (passed = result == GUARD_UNAVAILABLE ? count - judged : passed; passed && judged < count;
             passed--)
            printer->tracepoints.items[judged++].trusted = true;
        slow += result == GUARD_TIMED_OUT;
    }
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

struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording,
                                                     struct warnings *warnings)
{
    struct tracepoint_printer *printer = xcalloc(1, sizeof(*printer));
    printer->recording = recording;
    printer->warnings = warnings;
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
        guard_unmap_fenced(printer->payload, PAYLOAD_ROOM);
    }
    hashmap_free(&printer->by_id);
    vec_free(&printer->tracepoints);
    tracing_data_free(&printer->data);
    free(printer);
}

/* Tabs and newlines are from the recorded strings, unless the format has some too or they end the text. */
static void add_printed(const struct tep_event *event, const char *text, struct text *out)
{
    const char *format = event->print_fmt.format ? event->print_fmt.format : "";
    bool has_layout =
        event->handler || strstr(format, "\\n") || strstr(format, "\\t") || strpbrk(format, "\n\t");
    size_t size = strlen(text), escaped = has_layout ? 0 : size - (size && text[size - 1] == '\n');
    text_add_escaped(out, text, escaped);
    text_add_laid_out(out, text + escaped, size - escaped);
}

/* Returns false if the library could not be made to print it. */
static bool add_current(struct tracepoint_printer *printer, struct text *out)
{
    bool plugin = printer->current->event->handler;
    if (plugin)
        pthread_mutex_lock(&library_lock);
    bool printed = print_current(printer);
    if (plugin)
        pthread_mutex_unlock(&library_lock);
    if (printed)
        add_printed(printer->current->event, printer->text.buffer, out);
    return printed;
}

void tracepoint_text(struct tracepoint_printer *printer, const struct sample *sample, const struct task *task,
                     struct text *out)
{
    if (sample->event->attr.type != PERF_TYPE_TRACEPOINT || !sample->raw.data)
        return;
    struct tracepoint *tracepoint = hashmap_get(&printer->by_id, sample->event->attr.config);
    if (tracepoint && tracepoint->trusted && !tracepoint->parsed) {
        pthread_mutex_lock(&library_lock);
        parse(printer, tracepoint);
        pthread_mutex_unlock(&library_lock);
    }
    if (!tracepoint || !tracepoint->event) {
        warnings_add(printer->warnings, WARNING_DAMAGED_FILE, NULL,
                     "%s: the format of tracepoint %s is missing or damaged, so its fields are not shown",
                     recording_name(printer->recording), sample->event->name);
        return;
    }
    printer->current = tracepoint;
    printer->task = task;
    printer->record = (struct tep_record){.size = (int)sample->raw.size, .cpu = sample->cpu};
    memcpy(printer->payload, sample->raw.data, sample->raw.size);
    if (!add_current(printer, out))
        warnings_add(printer->warnings, WARNING_DAMAGED_FILE, NULL,
                     "%s: some samples of tracepoint %s do not fit its format, so their fields are not shown",
                     recording_name(printer->recording), sample->event->name);
    memset(printer->payload, 0, sample->raw.size);
}
