#include "script/dlfilter.h"

#include "script/dlfilter_abi.h"
#include "script/writers.h"

#include <dlfcn.h>
#include <unistd.h>

/* "Not available" in each part of union perf_mem_data_src. */
#define DATA_SOURCE_UNKNOWN UINT64_C(0x1e05080021)

struct dlfilter {
    const struct plan *plan;
    void *library, *data;
    plugin_filter *early, *late; /* either may be NULL */
    struct error *failure;

    /* The sample that the plug-in is looking at, or NULL, and the answers given about it. */
    const struct line *line;
    struct plugin_place ip, addr; /* size is 0 until asked for */
    uint8_t code[INSN_MAX_LENGTH];
};

static bool addr_is_code(const struct line *line)
{
    return line->layout->addr_is_code && (line->sample->event->attr.sample_type & PERF_SAMPLE_ADDR);
}

static struct plugin_place describe(const struct dlfilter *filter, struct place place)
{
    struct plugin_place result = {
        .size = sizeof(result),
        .address = place.address,
        .is_kernel = machine_is_kernel_address(filter->plan->machine, place.address),
    };
    if (!place.mapping)
        return result;
    const struct arch *arch = arch_from_isa(mapping_isa(place.mapping, place.address));
    struct bytes build_id = image_build_id(place.mapping->image);
    result.address = mapping_dso_offset(place.mapping, place.address);
    result.dso = mapping_name(place.mapping);
    result.is_64_bit = arch && arch->pointer_size == 8;
    result.build_id = build_id.data;
    result.build_id_size = (uint32_t)build_id.size;
    if (place.symbol) {
        result.symbol = symbol_name(place.symbol);
        result.symbol_offset = (uint32_t)place.offset;
        result.symbol_start = result.address - place.offset;
        result.symbol_end = result.symbol_start + place.symbol->size;
        result.binding = place.symbol->binding;
    }
    return result;
}

static struct place place_anywhere(const struct dlfilter *filter, uint64_t address)
{
    return place_find_anywhere(filter->plan->machine, filter->line->task, filter->line->sample->cpumode,
                               address);
}

static struct place place_of_ip(const struct line *line)
{
    return place_find(line->task, line->sample->cpumode, line->sample->ip);
}

static const struct plugin_place *resolve_ip(void *host)
{
    struct dlfilter *filter = host;
    const struct line *line = filter->line;
    if (line && !filter->ip.size) {
        struct place place = place_of_ip(line);
        filter->ip = describe(filter, place);
        filter->ip.comm = line->task->comm;
        filter->ip.filtered = !filter_passes_task(filter->plan->filter, line->task) ||
                              !filter_passes_address(filter->plan->filter, place.mapping, place.address);
    }
    return line ? &filter->ip : NULL;
}

static const struct plugin_place *resolve_addr(void *host)
{
    struct dlfilter *filter = host;
    if (!filter->line || !addr_is_code(filter->line))
        return NULL;
    if (!filter->addr.size)
        filter->addr = describe(filter, place_anywhere(filter, filter->line->sample->addr));
    return &filter->addr;
}

static char **arguments(void *host, int *count)
{
    const struct dlfilter *filter = host;
    if (!count)
        return NULL;
    *count = (int)filter->plan->settings->dlfilter_arguments.count;
    return filter->plan->settings->dlfilter_arguments.items;
}

static int32_t resolve_address(void *host, uint64_t address, struct plugin_place *place)
{
    const struct dlfilter *filter = host;
    if (!filter->line || !place)
        return -1;
    struct plugin_place found = describe(filter, place_anywhere(filter, address));
    found.size = place->size;
    memcpy(place, &found, MIN(found.size, sizeof(found)));
    return 0;
}

static const uint8_t *instruction(void *host, uint32_t *length)
{
    struct dlfilter *filter = host;
    if (!length)
        return NULL;
    struct bytes code = filter->line
                            ? sample_instruction(filter->line->sample, filter->line->task, filter->code)
                            : (struct bytes){0};
    *length = (uint32_t)code.size;
    return code.size ? code.data : NULL;
}

static const char *source_line(void *host, uint32_t *number)
{
    const struct dlfilter *filter = host;
    if (!filter->line || !number)
        return NULL;
    struct place place = place_of_ip(filter->line);
    struct source_line source;
    bool known = place_source(&place, &source);
    *number = known ? source.line : 0;
    return known ? source.path : NULL;
}

static const struct perf_event_attr *attr(void *host)
{
    const struct dlfilter *filter = host;
    return filter->line ? &filter->line->sample->event->attr : NULL;
}

static int32_t object_code(void *host, uint64_t address, void *buffer, uint32_t size)
{
    const struct dlfilter *filter = host;
    const struct mapping *mapping = filter->line ? place_anywhere(filter, address).mapping : NULL;
    size_t count = mapping ? mapping_read(mapping, address, buffer, MIN(size, INT32_MAX)) : 0;
    return count || (mapping && !size) ? (int32_t)count : -1;
}

/* An answer points only to what outlives the plug-in, so there is nothing to release. */
static void release_place(UNUSED void *host, UNUSED struct plugin_place *place)
{
}

static const struct plugin_services services = {
    resolve_ip,  resolve_addr, arguments,   resolve_address, instruction,
    source_line, attr,         object_code, release_place,
};

/* A bare name is looked for here, then where perf keeps its plug-ins, then by the dynamic linker. */
static char *find_plugin(const char *name)
{
    const char *exec_path = getenv("PERF_EXEC_PATH");
    const char *const homes[] = {exec_path, "/usr/libexec/perf-core", "/usr/lib/perf-core"};
    if (strchr(name, '/'))
        return xstrdup(name);
    if (access(name, R_OK) == 0)
        return xasprintf("./%s", name);
    for (size_t i = !exec_path; i < ARRAY_SIZE(homes); i++) {
        char *path = xasprintf("%s/dlfilters/%s", homes[i], name);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return xstrdup(name);
}

static struct error *plugin_error(const struct plan *plan, const char *function, int result)
{
    return error_new(ERROR_SYSTEM, "the dlfilter %s failed: its %s() returned %d", plan->settings->dlfilter,
                     function, result);
}

struct error *dlfilter_open(const struct plan *plan, struct dlfilter **opened)
{
    char *path = find_plugin(plan->settings->dlfilter);
    void *library = dlopen(path, RTLD_NOW);
    free(path);
    if (!library)
        return error_new(ERROR_SYSTEM, "cannot load the dlfilter: %s", dlerror());
    struct dlfilter *filter = xmalloc(sizeof(*filter));
    *filter = (struct dlfilter){
        .plan = plan,
        .library = library,
        .early = (plugin_filter *)dlsym(library, "filter_event_early"),
        .late = (plugin_filter *)dlsym(library, "filter_event"),
    };
    struct plugin_services *table = dlsym(library, "perf_dlfilter_fns");
    if (table)
        *table = services;
    plugin_start *start = (plugin_start *)dlsym(library, "start");
    int result = start ? start(&filter->data, filter) : 0;
    if (result) {
        dlclose(library);
        free(filter);
        return plugin_error(plan, "start", result);
    }
    *opened = filter;
    return NULL;
}

/* perf numbers the events that it makes from a trace upwards from the traced event's ID plus a billion. */
static uint64_t synthetic_id(const struct plan *plan, const struct event *event)
{
    const struct event *traced = plan->source->traced_event;
    uint64_t first = 1000000000 + (traced && traced->id_count ? traced->ids[0] : 0);
    return first + event->index - recording_event_count(plan->recording);
}

/* Gives the fields that were not recorded the values that they have in perf. */
static void fill_absent_fields(const struct line *line, struct plugin_sample *sample)
{
    const struct event *event = line->sample->event;
    if (line->layout->from_trace) {
        sample->id = sample->stream_id = synthetic_id(line->printer->plan, event);
        return;
    }
    sample->vcpu = -1;
    if (!(event->attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
        sample->id = UINT64_MAX;
    if (!(event->attr.sample_type & PERF_SAMPLE_STREAM_ID))
        sample->stream_id = UINT64_MAX;
    if (!(event->attr.sample_type & PERF_SAMPLE_DATA_SRC))
        sample->data_src = DATA_SOURCE_UNKNOWN;
}

static struct plugin_sample translate(const struct line *line)
{
    const struct sample *sample = line->sample;
    return (struct plugin_sample){
        .size = sizeof(struct plugin_sample),
        .instruction_latency = sample->instruction_latency,
        .retire_latency = sample->retire_latency,
        .ip = sample->ip,
        .pid = sample->pid,
        .tid = sample->tid,
        .time = sample->time,
        .addr = sample->addr,
        .id = sample->id,
        .stream_id = sample->stream_id,
        .period = sample->period,
        .weight = sample->weight,
        .transaction = sample->transaction,
        .instruction_count = sample->instruction_count,
        .cycle_count = sample->cycle_count,
        .cpu = sample->cpu,
        .flags = sample->flags,
        .data_src = sample->data_src,
        .phys_addr = sample->phys_addr,
        .data_page_size = sample->data_page_size,
        .code_page_size = sample->code_page_size,
        .cgroup = sample->cgroup,
        .cpumode = sample->cpumode,
        .addr_is_code = addr_is_code(line),
        .misc = layout_misc(line->layout, line->sample),
        .raw_size = (uint32_t)sample->raw.size,
        .raw = sample->raw.data,
        .branch_count = sample->branch_count,
        .branches = sample->branches,
        .callchain_count = sample->callchain_count,
        .callchain = sample->callchain,
        .event_name = sample->event->name,
    };
}

static bool ask(struct dlfilter *filter, plugin_filter *function, const char *name, const struct line *line)
{
    if (!function || filter->failure)
        return !filter->failure;
    struct plugin_sample sample = translate(line);
    fill_absent_fields(line, &sample);
    filter->line = line;
    filter->ip.size = filter->addr.size = 0;
    int result = function(filter->data, &sample, filter);
    filter->line = NULL;
    if (result < 0)
        filter->failure = plugin_error(filter->plan, name, result);
    return result == 0;
}

bool dlfilter_keeps_early(struct dlfilter *filter, const struct line *line)
{
    return ask(filter, filter->early, "filter_event_early", line);
}

bool dlfilter_keeps(struct dlfilter *filter, const struct line *line)
{
    return ask(filter, filter->late, "filter_event", line);
}

bool dlfilter_has_failed(const struct dlfilter *filter)
{
    return filter->failure;
}

struct error *dlfilter_close(struct dlfilter *filter)
{
    plugin_stop *stop = (plugin_stop *)dlsym(filter->library, "stop");
    int result = stop ? stop(filter->data, filter) : 0;
    struct error *error =
        error_first(filter->failure, result < 0 ? plugin_error(filter->plan, "stop", result) : NULL);
    dlclose(filter->library);
    free(filter);
    return error;
}
