#include "decode/coresight/snapshot/description.h"

#include "base/hashmap.h"

enum {
    MAX_TOTAL_SIZE = 128 << 20, /* of all that has been parsed */
};

struct device {
    const char *path;
    const struct ini_section *file;
    size_t core;        /* index, if it is a core; else SIZE_MAX */
    const char *buffer; /* the name of the buffer that a source's trace is in, or NULL */
    const struct device *traces;
    bool placed; /* its buffer was found */
};

struct work {
    const struct snapshot_reader *reader;
    struct snapshot *snapshot;
    struct strmap by_name;
    const char *metadata; /* the path of the file that lists the buffers */
    bool has_room;        /* a buffer may hold the trace of a source that is not said to be in it */
    VEC(struct device *) devices;
};

static struct error *load(struct work *work, const char *path, const struct ini_section **file)
{
    struct error *error = work->reader->load(work->reader->context, path, &work->snapshot->arena, file);
    if (!error && work->snapshot->arena.reserved > MAX_TOTAL_SIZE)
        error = error_new(ERROR_UNSUPPORTED, "the .ini files up to this one need over %d MB, the limit",
                          MAX_TOTAL_SIZE >> 20);
    return error ? error_wrap(error, "%s", path) : NULL;
}

static struct error *add_core(struct snapshot *snapshot, struct device *device, const char *name)
{
    device->core = snapshot->cores.count;
    vec_push(&snapshot->cores, (struct snapshot_core){.name = name, .first_dump = snapshot->dumps.count});
    for (const struct ini_section *section = device->file; section; section = section->next) {
        if (strncasecmp(section->name, "dump", 4) != 0)
            continue;
        struct memory_dump dump;
        struct error *error = device_read_dump(section, &dump);
        if (error)
            return error_wrap(error, "%s", device->path);
        if (snapshot->dumps.count == SNAPSHOT_MAX_DUMPS)
            return error_new(ERROR_UNSUPPORTED, "it has more than %d memory dumps, the limit",
                             SNAPSHOT_MAX_DUMPS);
        vec_push(&snapshot->dumps, dump);
        vec_last(&snapshot->cores)->dump_count++;
    }
    return NULL;
}

static struct error *add_device(struct work *work, const char *path)
{
    if (work->devices.count == SNAPSHOT_MAX_DEVICES)
        return error_new(ERROR_UNSUPPORTED, "it has more than %d devices, the limit", SNAPSHOT_MAX_DEVICES);
    struct device *device = arena_alloc(&work->snapshot->arena, sizeof(*device));
    *device = (struct device){.path = path, .core = SIZE_MAX};
    vec_push(&work->devices, device);
    struct error *error = load(work, path, &device->file);
    if (error)
        return error;
    const struct ini_entry *identity = ini_entries(device->file, "device");
    const char *name = ini_value(identity, "name");
    if (!name[0])
        return error_new(ERROR_DAMAGED, "%s: it has no [device] section with a name", path);
    strmap_put(&work->by_name, name, device);
    return strcasecmp(ini_value(identity, "class"), "core") ? NULL : add_core(work->snapshot, device, name);
}

/* Notes which buffer and which core each source belongs to. */
static void connect_sources(struct work *work, const struct ini_section *metadata)
{
    for (const struct ini_entry *entry = ini_entries(metadata, "source_buffers"); entry;
         entry = entry->next) {
        struct device *source = strmap_get(&work->by_name, entry->key);
        if (source)
            source->buffer = entry->value;
        else
            warnings_add(work->reader->warnings, WARNING_LEFT_OUT,
                         "correct the name, or add its file to [device_list]",
                         "%s: the trace of '%s' in [source_buffers] is left out, as no device has that name",
                         work->reader->name, entry->key);
    }
    for (const struct ini_entry *entry = ini_entries(metadata, "core_trace_sources"); entry;
         entry = entry->next) {
        const struct device *core = strmap_get(&work->by_name, entry->key);
        struct device *source = strmap_get(&work->by_name, entry->value);
        if (source && core && core->core != SIZE_MAX)
            source->traces = core;
    }
}

static bool list_has(const char *list, const char *name)
{
    for (size_t length; *(list += strspn(list, ", \t")); list += length) {
        length = strcspn(list, ", \t");
        if (length == strlen(name) && !strncmp(list, name, length))
            return true;
    }
    return false;
}

/* Adds the units whose trace is in the buffer called NAME; with ONLY_BUFFER, also those that name none. */
static struct error *add_etms(struct work *work, const char *name, bool only_buffer)
{
    vec_for_each (entry, &work->devices) {
        struct device *source = *entry;
        bool in_buffer = source->buffer ? !strcmp(source->buffer, name) : only_buffer;
        if (!in_buffer || !device_traces_instructions(source->file))
            continue;
        source->placed = true;
        if (!source->traces) {
            warnings_add(work->reader->warnings, WARNING_LEFT_OUT, NULL,
                         "%s: the trace of %s is left out, as [core_trace_sources] gives it no core",
                         work->reader->name, source->path);
            continue;
        }
        struct etm_config etm = {.cpu = (int32_t)source->traces->core,
                                 .sink = (uint32_t)work->snapshot->buffers.count};
        struct error *error = device_read_etm(source->file, source->traces->file, &etm);
        if (error)
            return error_wrap(error, "%s", source->path);
        if (work->snapshot->etms.count == SNAPSHOT_MAX_DEVICES)
            return error_new(ERROR_UNSUPPORTED, "it has more than %d trace sources, the limit",
                             SNAPSHOT_MAX_DEVICES);
        vec_push(&work->snapshot->etms, etm);
    }
    return NULL;
}

/* Marks the cores of the units from FIRST on as traced. False if all were already. */
static bool claim_cores(struct snapshot *snapshot, size_t first)
{
    bool any_new = false;
    for (size_t i = first; i < snapshot->etms.count; i++) {
        struct snapshot_core *core = &snapshot->cores.items[snapshot->etms.items[i].cpu];
        any_new |= !core->traced;
        core->traced = true;
    }
    return any_new;
}

static struct error *add_buffer(struct work *work, const struct ini_section *section, bool only_buffer)
{
    static const char *const formats[] = {"coresight", "source_data", "dstream_coresight"};
    struct snapshot *snapshot = work->snapshot;
    size_t first = snapshot->etms.count;
    struct error *error = add_etms(work, ini_value(section->entries, "name"), only_buffer);
    const char *format = ini_value(section->entries, "format");
    work->has_room |= snapshot->etms.count == first || strcasecmp(format, formats[BUFFER_RAW]) != 0;
    if (error || snapshot->etms.count == first)
        return error;
    if (!claim_cores(snapshot, first) && !work->reader->all_sessions) {
        warnings_add(work->reader->warnings, WARNING_LEFT_OUT, "for all of them, give its snapshot.ini to -i",
                     "%s holds several tracing sessions, and only the first is shown", work->reader->name);
        snapshot->etms.count = first;
        return NULL;
    }
    struct snapshot_buffer buffer = {.files = ini_value(section->entries, "file")};
    while (buffer.format < ARRAY_SIZE(formats) && strcasecmp(format, formats[buffer.format]) != 0)
        buffer.format++;
    if (buffer.format == ARRAY_SIZE(formats) || !buffer.files[0])
        return error_new(ERROR_DAMAGED,
                         "[%s] needs a file, and a format of coresight, source_data or dstream_coresight",
                         section->name);
    vec_push(&snapshot->buffers, buffer);
    return NULL;
}

static void warn_of_unplaced_sources(const struct work *work)
{
    vec_for_each (entry, &work->devices) {
        const struct device *source = *entry;
        bool decodable = device_traces_instructions(source->file);
        if (source->placed || !(decodable || (source->traces && source->buffer)))
            continue;
        if (!decodable)
            warnings_add(work->reader->warnings, WARNING_LEFT_OUT,
                         "the types of instruction trace are ETM3, PTM1, ETM4 and ETE",
                         "%s: the trace of %s is left out, as its type is '%s'", work->reader->name,
                         source->path, ini_value(ini_entries(source->file, "device"), "type"));
        else if (source->buffer)
            warnings_add(work->reader->warnings, WARNING_LEFT_OUT,
                         "correct [source_buffers] or [trace_buffers]",
                         "%s: the trace of %s is left out, as %s lists no buffer called '%s'",
                         work->reader->name, source->path, work->metadata, source->buffer);
        else if (work->has_room)
            warnings_add(work->reader->warnings, WARNING_LEFT_OUT, NULL,
                         "%s: any trace of %s is left out, as [source_buffers] gives it no buffer",
                         work->reader->name, source->path);
    }
}

static struct error *add_buffers(struct work *work, const struct ini_section *metadata)
{
    const char *list = ini_value(ini_entries(metadata, "trace_buffers"), "buffers");
    size_t count = 0;
    for (const struct ini_section *section = metadata; section; section = section->next)
        if (++count > 2 * SNAPSHOT_MAX_BUFFERS)
            return error_new(ERROR_UNSUPPORTED, "it has more than %d trace buffers, the limit",
                             SNAPSHOT_MAX_BUFFERS);
    connect_sources(work, metadata);
    struct error *error = NULL;
    for (const struct ini_section *section = metadata; section && !error; section = section->next)
        if (list_has(list, section->name))
            error = add_buffer(work, section, !strchr(list, ',') && !ini_entries(metadata, "source_buffers"));
    if (!error)
        warn_of_unplaced_sources(work);
    if (!error && !work->snapshot->buffers.count)
        error = error_new(ERROR_UNSUPPORTED,
                          "it holds no instruction trace: no buffer has an ETM, PTM or ETE source of a core");
    return error;
}

static struct error *describe(struct work *work)
{
    const struct ini_section *top, *metadata;
    struct error *error = load(work, "snapshot.ini", &top);
    if (error)
        return error;
    const char *version = ini_value(ini_entries(top, "snapshot"), "version");
    if (version[0] != '1' || (version[1] && version[1] != '.'))
        return error_new(ERROR_UNSUPPORTED,
                         "snapshot.ini: [snapshot] must have version=1.0, the only one that retread knows");
    for (const struct ini_entry *entry = ini_entries(top, "device_list"); entry; entry = entry->next)
        if ((error = add_device(work, entry->value)))
            return error;
    work->metadata = ini_value(ini_entries(top, "trace"), "metadata");
    if (!work->metadata[0])
        return error_new(ERROR_DAMAGED,
                         "it holds no trace: snapshot.ini has no [trace] section with metadata");
    error = load(work, work->metadata, &metadata);
    return error ? error : add_buffers(work, metadata);
}

struct error *snapshot_describe(const struct snapshot_reader *reader, struct snapshot *snapshot)
{
    struct work work = {.reader = reader, .snapshot = snapshot};
    struct error *error = describe(&work);
    strmap_free(&work.by_name);
    vec_free(&work.devices);
    return error;
}

void snapshot_free(struct snapshot *snapshot)
{
    vec_free(&snapshot->cores);
    vec_free(&snapshot->dumps);
    vec_free(&snapshot->buffers);
    vec_free(&snapshot->etms);
    arena_free(&snapshot->arena);
}
