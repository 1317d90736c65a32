#include "resolve/filter.h"

#include "perfdata/features.h"
#include "resolve/resolver.h"

#include <ctype.h>
#include <errno.h>

/* In the order in which they are asked. */
enum number_filter {
    BY_TIME,
    BY_CPU,
    BY_PID,
    BY_TID,
    NUMBER_FILTER_COUNT,
};

/* Any name among the symbols that reads as a hexadecimal number is also an address. */
static void find_addresses(struct filter *filter)
{
    const char *name;
    for (size_t i = 0; (name = name_filter_at(filter->symbols, i)); i++) {
        char *end;
        errno = 0;
        uint64_t address = strtoull(name, &end, 16);
        if (!errno && end != name && !*end)
            vec_push(&filter->addresses, (struct filter_address){address, i});
    }
}

static bool read_integer(const char **next, int64_t *value)
{
    char *end;
    *value = strtoll(*next, &end, 10);
    bool found = end != *next;
    *next = end;
    return found && *value >= INT32_MIN && *value <= INT32_MAX;
}

static struct error *parse_ids(struct hashmap *set, const char *option, const char *list)
{
    for (const char *next = list; next; next = *next ? next + 1 : NULL) {
        int64_t id;
        if (!read_integer(&next, &id) || (*next && *next != ','))
            return error_new(ERROR_USAGE, "option --%s needs numbers with commas between, not '%s'", option,
                             list);
        hashmap_put(set, (uint32_t)id, set);
    }
    return NULL;
}

static struct error *parse_cpus(struct filter *filter, const char *list)
{
    for (const char *next = list; next; next = *next ? next + 1 : NULL) {
        struct number_range range;
        bool valid = read_integer(&next, &range.first);
        range.last = range.first;
        if (valid && *next == '-') {
            next++;
            valid = read_integer(&next, &range.last);
        }
        if (!valid || range.first < 0 || range.last < range.first || (*next && *next != ','))
            return error_advise(error_new(ERROR_USAGE, "Invalid cpu_list '%s'", list),
                                "write it like 0,2,4-7");
        vec_push(&filter->cpus, range);
    }
    return NULL;
}

static struct error *check_cpus(const struct filter *filter, const struct recording *recording)
{
    bool seen[PERF_TYPE_MAX] = {0};
    for (size_t i = 0; filter->cpus.count && i < recording_event_count(recording); i++) {
        const struct perf_event_attr *attr = &recording_event(recording, i)->attr;
        if (attr->type >= PERF_TYPE_MAX || seen[attr->type])
            continue;
        seen[attr->type] = true;
        if (!(attr->sample_type & PERF_SAMPLE_CPU))
            return error_new(ERROR_USAGE,
                             "%s: File does not contain CPU events. Remove -C option to proceed.",
                             recording_name(recording));
    }
    uint32_t available = recording_features(recording)->cpus_available;
    vec_for_each (range, &filter->cpus)
        if (available && range->last >= available)
            return error_new(ERROR_USAGE, "%s: Requested CPU %d too large: the machine had %u",
                             recording_name(recording), (int)range->last, available);
    return NULL;
}

static struct error *parse_names(struct filter *filter, const struct filter_options *options)
{
    enum name_kind kind = options->as_perf ? NAMES_OF_SYMBOLS : NAMES_OF_FUNCTIONS;
    struct error *error = name_filter_create("--comms", options->comms, NAMES_OF_THREADS, &filter->comms);
    if (!error)
        error = name_filter_create("--dsos", options->dsos, NAMES_OF_FILES, &filter->dsos);
    if (!error)
        error = name_filter_create("--symbols", options->symbols, kind, &filter->symbols);
    if (!error)
        error = name_filter_create("--stop-bt", options->stop_symbols, kind, &filter->stop_symbols);
    if (!error)
        error =
            name_filter_create("--graph-function", options->graph_functions, kind, &filter->graph_functions);
    return error;
}

static struct error *parse_call(struct filter *filter, const char *call)
{
    const char *colon = strrchr(call, ':');
    char *end = NULL;
    if (colon && colon > call && isdigit((unsigned char)colon[1]))
        filter->call_number = strtoull(colon + 1, &end, 10);
    if (!end || *end || !filter->call_number)
        return error_advise(error_new(ERROR_USAGE, "option --call needs FUNCTION:N, not '%s'", call),
                            "'retread calls FUNCTION' numbers its calls from 1");
    filter->called_name = xasprintf("%.*s", (int)(colon - call), call);
    struct error *error =
        name_filter_create("--call", filter->called_name, NAMES_OF_FUNCTIONS, &filter->called);
    if (!error)
        name_filter_add_whole(filter->called, filter->called_name);
    return error;
}

struct error *filter_init(struct filter *filter, const struct filter_options *options,
                          const struct recording *recording)
{
    struct error *error = parse_cpus(filter, options->cpus);
    error = error_first(error, check_cpus(filter, recording));
    error = error_first(error, parse_ids(&filter->pids, "pid", options->pids));
    error = error_first(error, parse_ids(&filter->tids, "tid", options->tids));
    error = error_first(error, parse_names(filter, options));
    if (!error && options->call)
        error = parse_call(filter, options->call);
    filter->histories = xcalloc(NUMBER_FILTER_COUNT, sizeof(*filter->histories));
    filter->as_perf = options->as_perf;
    find_addresses(filter);
    filter->selective = options->time || options->cpus || options->pids || options->tids || options->comms ||
                        options->symbols || options->dsos;
    filter->address_range = MAX(options->address_range, 1);
    if (error || !options->time)
        return error;
    const struct features *features = recording_features(recording);
    struct time_range whole = {features->first_sample_time, features->last_sample_time};
    return time_ranges_parse(options->time, whole, options->relative_time, &filter->times);
}

void filter_free(struct filter *filter)
{
    vec_free(&filter->times);
    vec_free(&filter->cpus);
    vec_free(&filter->addresses);
    hashmap_free(&filter->pids);
    hashmap_free(&filter->tids);
    name_filter_destroy(filter->comms);
    name_filter_destroy(filter->symbols);
    name_filter_destroy(filter->dsos);
    name_filter_destroy(filter->stop_symbols);
    name_filter_destroy(filter->graph_functions);
    name_filter_destroy(filter->called);
    free(filter->called_name);
    free(filter->histories);
}

/* One that has passed nothing has left the later ones nothing to match, so those are not blamed. */
void filter_report(const struct filter *filter, struct warnings *warnings)
{
    static const char *const options[] = {"--time", "--cpu", "--pid", "--tid"};
    for (size_t i = 0; filter->histories && i < NUMBER_FILTER_COUNT; i++) {
        if (filter->histories[i].refused && !filter->histories[i].passed) {
            warnings_add(warnings, WARNING_OPTION, NULL, "%s matches nothing that was seen", options[i]);
            return;
        }
    }
    /* --stop-bt sees only the functions in call chains. */
    struct name_filter *const names[] = {
        filter->comms, filter->dsos, filter->symbols, filter->graph_functions,
        name_filter_was_asked(filter->stop_symbols) ? filter->stop_symbols : NULL};
    for (size_t i = 0; i < ARRAY_SIZE(names) && name_filter_report(names[i], warnings); i++)
        continue;
}

static bool note(const struct filter *filter, enum number_filter which, bool passes)
{
    atomic_bool *seen = passes ? &filter->histories[which].passed : &filter->histories[which].refused;
    if (UNLIKELY(!atomic_load_explicit(seen, memory_order_relaxed)))
        atomic_store_explicit(seen, true, memory_order_relaxed);
    return passes;
}

bool filter_passes_time(const struct filter *filter, uint64_t time)
{
    vec_for_each (range, &filter->times)
        if (time >= range->start && time <= range->end)
            return note(filter, BY_TIME, true);
    return !filter->times.count || note(filter, BY_TIME, !time);
}

bool filter_passes_cpu(const struct filter *filter, int32_t cpu)
{
    vec_for_each (range, &filter->cpus)
        if (cpu >= range->first && cpu <= range->last)
            return note(filter, BY_CPU, true);
    return !filter->cpus.count || note(filter, BY_CPU, cpu == -1);
}

static bool passes_id(const struct filter *filter, enum number_filter which, int32_t id)
{
    const struct hashmap *set = which == BY_PID ? &filter->pids : &filter->tids;
    return !set->count || note(filter, which, hashmap_get(set, (uint32_t)id));
}

bool filter_passes_task(const struct filter *filter, const struct task *task)
{
    return passes_id(filter, BY_PID, task->pid) && passes_id(filter, BY_TID, task->tid) &&
           (!filter->comms || name_filter_matches(filter->comms, task->comm));
}

bool filter_passes_item(const struct filter *filter, const struct flow_item *item)
{
    return !filter->selective ||
           (filter_passes_time(filter, item->time) && filter_passes_cpu(filter, item->cpu) &&
            (!item->task || filter_passes_task(filter, item->task)));
}

bool filter_passes_stream(const struct filter *filter, int32_t cpu, int32_t tid)
{
    /* The trace of a CPU holds every thread, whichever one its records name. */
    return cpu != -1 ? filter_passes_cpu(filter, cpu) : tid == -1 || passes_id(filter, BY_TID, tid);
}

/* Here and below, every way to match is tried, so that no name in the list seems to have been of no use. */
static bool passes_dso(const struct filter *filter, const struct mapping *mapping)
{
    if (!filter->dsos || !mapping)
        return !filter->dsos;
    bool passes = name_filter_matches(filter->dsos, image_short_name(mapping->image));
    return name_filter_matches(filter->dsos, image_long_name(mapping->image)) || passes;
}

static bool passes_symbol(const struct filter *filter, const struct mapping *mapping, uint64_t address)
{
    if (!filter->symbols || !mapping)
        return !filter->symbols;
    uint64_t offset;
    const struct symbol *symbol = mapping_symbol(mapping, address, &offset), *function = NULL;
    if (!filter->as_perf && (!symbol || symbol->flags & SYMBOL_UNSIZED))
        function = mapping_function(mapping, address, &offset);
    bool passes = symbol && name_filter_matches(filter->symbols, symbol_name(symbol));
    passes |= function && name_filter_matches(filter->symbols, symbol_name(function));
    vec_for_each (wanted, &filter->addresses) {
        if (address - wanted->start < filter->address_range) {
            name_filter_mark(filter->symbols, wanted->index);
            passes = true;
        }
    }
    return passes;
}

bool filter_passes_address(const struct filter *filter, const struct mapping *mapping, uint64_t address)
{
    return passes_dso(filter, mapping) && passes_symbol(filter, mapping, address);
}

/* What a program calls as strtol, the symbols of the C library may show as __GI_strtoll. */
bool function_has_name(struct image *image, const struct symbol *function, struct name_filter *names)
{
    size_t count;
    const struct symbol *aliases = image_aliases(image, function->start, &count);
    bool matches = name_filter_matches(names, symbol_name(function));
    for (size_t i = 0; i < count; i++)
        matches |= name_filter_matches(names, symbol_name(&aliases[i]));
    return matches;
}

bool filter_opens_graph(const struct filter *filter, const struct symbol *function)
{
    return name_filter_matches(filter->graph_functions, symbol_name(function));
}

bool filter_ends_chain(const struct filter *filter, const struct function_frame *function)
{
    if (!filter->stop_symbols)
        return false;
    const struct symbol *found =
        filter->as_perf || function->inlined ? NULL : place_in_function(function->place).symbol;
    bool ends = function->name && name_filter_matches(filter->stop_symbols, function->name);
    return (found && name_filter_matches(filter->stop_symbols, symbol_name(found))) || ends;
}

bool filter_selects(const struct filter *filter, const struct sample *sample, const struct task *task)
{
    return filter_passes_time(filter, sample->time) && filter_passes_cpu(filter, sample->cpu) &&
           filter_passes_task(filter, task) &&
           (!filter_looks_at_address(filter) ||
            filter_passes_address(filter, task_mapping(task, sample->cpumode, sample->ip), sample->ip));
}
