#include "resolve/filter.h"

#include "base/file.h"
#include "perfdata/features.h"

#include <ctype.h>
#include <errno.h>

static void add_names(struct filter *filter, struct strmap *set, struct bytes list, char separator)
{
    for (size_t start = 0, end; start < list.size; start = end + 1) {
        for (end = start; end < list.size && list.data[end] != (uint8_t)separator; end++)
            continue;
        if (end > start)
            strmap_put(set, arena_strndup(&filter->names, (const char *)list.data + start, end - start), set);
    }
}

static struct error *add_names_from_file(struct filter *filter, struct strmap *set, const char *path)
{
    CLEANUP(text_free) struct text contents = {0};
    int result = read_file(path, &contents);
    if (result < 0)
        return error_new(ERROR_SYSTEM, "cannot read the list of names in %s: %s", path,
                         open_failure_text(result));
    add_names(filter, set, text_bytes(&contents), '\n');
    return NULL;
}

static struct error *parse_names(struct filter *filter, struct strmap *set, const char *list)
{
    if (!list)
        return NULL;
    for (const char *next = list; *next; next += strspn(next, ",")) {
        size_t length = strcspn(next, ",");
        char *name = arena_strndup(&filter->names, next, length);
        struct error *error = NULL;
        if (strncmp(name, "file://", 7) == 0)
            error = add_names_from_file(filter, set, name + 7);
        else
            strmap_put(set, name, set);
        if (error)
            return error;
        next += length;
    }
    /* An empty list matches nothing, unlike an absent one. */
    if (!set->count)
        strmap_put(set, "", set);
    return NULL;
}

/* Any name among the symbols that reads as a hexadecimal number is also an address. */
static void find_addresses(struct filter *filter)
{
    map_for_each (slot, &filter->symbols) {
        char *end;
        errno = 0;
        uint64_t address = strtoull(slot->key, &end, 16);
        if (!errno && end != slot->key && !end[strspn(end, " \t")])
            vec_push(&filter->addresses, address);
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

struct error *filter_init(struct filter *filter, const struct filter_options *options,
                          const struct recording *recording)
{
    struct error *error = parse_cpus(filter, options->cpus);
    error = error_first(error, check_cpus(filter, recording));
    error = error_first(error, parse_ids(&filter->pids, "pid", options->pids));
    error = error_first(error, parse_ids(&filter->tids, "tid", options->tids));
    error = error_first(error, parse_names(filter, &filter->comms, options->comms));
    error = error_first(error, parse_names(filter, &filter->symbols, options->symbols));
    error = error_first(error, parse_names(filter, &filter->dsos, options->dsos));
    error = error_first(error, parse_names(filter, &filter->stop_symbols, options->stop_symbols));
    error = error_first(error, parse_names(filter, &filter->graph_functions, options->graph_functions));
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
    strmap_free(&filter->comms);
    strmap_free(&filter->symbols);
    strmap_free(&filter->dsos);
    strmap_free(&filter->stop_symbols);
    strmap_free(&filter->graph_functions);
    arena_free(&filter->names);
}

bool filter_passes_time(const struct filter *filter, uint64_t time)
{
    vec_for_each (range, &filter->times)
        if (time >= range->start && time <= range->end)
            return true;
    return !filter->times.count || !time;
}

bool filter_passes_cpu(const struct filter *filter, int32_t cpu)
{
    vec_for_each (range, &filter->cpus)
        if (cpu >= range->first && cpu <= range->last)
            return true;
    return !filter->cpus.count || cpu == -1;
}

static bool passes_id(const struct hashmap *set, int32_t id)
{
    return !set->count || hashmap_get(set, (uint32_t)id);
}

bool filter_passes_task(const struct filter *filter, const struct task *task)
{
    return passes_id(&filter->pids, task->pid) && passes_id(&filter->tids, task->tid) &&
           (!filter->comms.count || strmap_get(&filter->comms, task->comm));
}

bool filter_passes_stream(const struct filter *filter, int32_t cpu, int32_t tid)
{
    /* The trace of a CPU holds every thread, whichever one its records name. */
    return cpu != -1 ? filter_passes_cpu(filter, cpu) : tid == -1 || passes_id(&filter->tids, tid);
}

static bool passes_dso(const struct filter *filter, const struct mapping *mapping)
{
    return !filter->dsos.count || (mapping && (strmap_get(&filter->dsos, image_short_name(mapping->image)) ||
                                               strmap_get(&filter->dsos, image_long_name(mapping->image))));
}

static bool passes_symbol(const struct filter *filter, const struct mapping *mapping, uint64_t address)
{
    if (!filter->symbols.count)
        return true;
    if (!mapping)
        return false;
    vec_for_each (start, &filter->addresses)
        if (address - *start < filter->address_range)
            return true;
    uint64_t offset;
    const struct symbol *symbol = mapping_symbol(mapping, address, &offset);
    return symbol && strmap_get(&filter->symbols, symbol_name(symbol));
}

bool filter_passes_address(const struct filter *filter, const struct mapping *mapping, uint64_t address)
{
    return passes_dso(filter, mapping) && passes_symbol(filter, mapping, address);
}

bool filter_opens_graph(const struct filter *filter, const struct symbol *function)
{
    return strmap_get(&filter->graph_functions, symbol_name(function));
}

bool filter_selects(const struct filter *filter, const struct sample *sample, const struct task *task)
{
    return filter_passes_time(filter, sample->time) && filter_passes_cpu(filter, sample->cpu) &&
           filter_passes_task(filter, task) &&
           (!filter_looks_at_address(filter) ||
            filter_passes_address(filter, task_mapping(task, sample->cpumode, sample->ip), sample->ip));
}
