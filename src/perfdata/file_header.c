/* The header of a recording: in a file at its start, and in pipe mode among its first records. */
#include "perfdata/bounds.h"
#include "perfdata/state.h"

#include <inttypes.h>

enum {
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    MOST_KEPT = 64 << 20, /* of the sections, which may overlap in a damaged file */
};

struct section {
    uint64_t offset, size;
};

static struct section read_section(struct reader *reader)
{
    struct section section = {.offset = read_u64(reader)};
    section.size = read_u64(reader);
    return section;
}

/* A reader of a part of the first file. It has failed if the file does not reach that far. */
static struct reader open_section(const struct recording *recording, struct section section)
{
    struct bytes file = recording->files.items[0].input.held;
    struct reader reader = reader_make(file.data, file.size, recording->features.swapped);
    read_bytes(&reader, section.size ? section.offset : 0);
    return read_part(&reader, section.size);
}

static struct error *cut_in_header(const struct recording *recording)
{
    return error_new(ERROR_DAMAGED,
                     "%s is cut short: it ends at byte %zu, inside its header, so no record can be read",
                     recording->name, recording->files.items[0].input.held.size);
}

static struct error *damaged_header(const struct recording *recording, const char *problem)
{
    return error_new(ERROR_DAMAGED, "%s has a damaged header: %s", recording->name, problem);
}

static struct error *not_a_recording(const struct recording *recording, struct bytes start)
{
    bool program = start.size >= 4 && memcmp(start.data, "\177ELF", 4) == 0;
    return error_new(
        ERROR_UNSUPPORTED,
        "%s is not a perf.data file%s: give -i a recording made by 'perf record' or 'retread capture'",
        recording->name, program ? " but an ELF file" : "");
}

/* Finds out the byte order, and the size of the header. */
static struct error *read_magic(struct recording *recording, uint64_t *header_size)
{
    struct bytes start = input_peek(&recording->files.items[0].input, 0, PIPE_HEADER_SIZE, true);
    if (!start.size)
        return error_new(ERROR_DAMAGED, "%s is empty: nothing was recorded into it", recording->name);
    size_t size = MIN(start.size, sizeof(uint64_t));
    if (memcmp(start.data, "PERFILE2", size) != 0 && memcmp(start.data, "2ELIFREP", size) != 0 &&
        memcmp(start.data, "PERFFILE", size) != 0)
        return not_a_recording(recording, start);
    if (start.size < PIPE_HEADER_SIZE)
        return cut_in_header(recording);

    recording->features.header_version = memcmp(start.data, "PERFFILE", size) != 0;
    /* The oldest magic is the same in both byte orders, but the size that follows is always small. */
    memcpy(header_size, start.data + sizeof(uint64_t), sizeof(*header_size));
    recording->features.swapped = *header_size > UINT32_MAX;
    if (recording->features.swapped)
        *header_size = __builtin_bswap64(*header_size);
    if (*header_size != PIPE_HEADER_SIZE && *header_size != HEADER_SIZE_WITHOUT_FEATURES &&
        (*header_size < HEADER_SIZE || *header_size > UINT16_MAX))
        return damaged_header(recording, "its own size is impossible");
    return NULL;
}

static struct error *read_attrs(struct recording *recording, struct section section, uint64_t entry_size)
{
    if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry_size > MAX_ATTR_SIZE + SECTION_SIZE)
        return damaged_header(recording, "an event's attributes must take from 64 to 4096 bytes");
    if (section.size / entry_size > MAX_EVENTS)
        return error_new(ERROR_UNSUPPORTED, "%s: it has more events than the limit of %d", recording->name,
                         MAX_EVENTS);
    struct reader entries = open_section(recording, section);
    while (reader_left(&entries) >= entry_size) {
        struct reader attr = read_part(&entries, entry_size - SECTION_SIZE);
        struct reader ids = open_section(recording, read_section(&entries));
        if (ids.failed)
            return cut_in_header(recording);
        struct error *error = event_table_add(&recording->events, attr, ids);
        if (error)
            return error_wrap(error, "%s", recording->name);
    }
    if (entries.failed)
        return cut_in_header(recording);
    return recording->events.events.count ? NULL : damaged_header(recording, "it lists no events");
}

/* The bitmap is an array of the writer's longs, whose size shows only in where the host name's bit is. */
static void read_feature_bits(struct reader header, uint64_t bits[FEATURE_BITS / 64])
{
    struct reader halves = header;
    for (size_t i = 0; i < FEATURE_BITS / 64; i++)
        bits[i] = read_u64(&header);
    if (bits[0] >> FEATURE_HOSTNAME & 1 || !(bits[0] >> (32 + FEATURE_HOSTNAME) & 1) ||
        header.swap == HOST_IS_BIG_ENDIAN)
        return;
    for (size_t i = 0; i < FEATURE_BITS / 64; i++) {
        bits[i] = read_u32(&halves);
        bits[i] |= (uint64_t)read_u32(&halves) << 32;
    }
}

static void find_sections(struct recording *recording, struct reader bitmap)
{
    struct features *features = &recording->features;
    uint64_t bits[FEATURE_BITS / 64];
    read_feature_bits(bitmap, bits);
    struct section place = {features->features_offset, SECTION_SIZE};
    bool cut = false;
    uint64_t kept = 0;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!(bits[feature / 64] >> feature % 64 & 1))
            continue;
        struct reader entry = open_section(recording, place);
        struct reader section = open_section(recording, read_section(&entry));
        place.offset += SECTION_SIZE;
        if (entry.failed || section.failed) {
            cut = true;
            continue;
        }
        /* They are still used when all records have been read, and nothing watches the file any more. */
        struct bytes bytes = {section.next, reader_left(&section)};
        kept += bytes.size;
        features->sections[feature] =
            kept > MOST_KEPT ? bytes : input_keep(&recording->files.items[0].input, bytes, &recording->arena);
    }
    if (cut)
        recording->header_flaw =
            error_new(ERROR_DAMAGED,
                      "%s is cut short: it ends at byte %zu, before the end of the description that follows "
                      "its records, so build IDs and event names may be missing",
                      recording->name, recording->files.items[0].input.held.size);
}

struct error *read_file_header(struct recording *recording)
{
    struct scanner *file = &recording->files.items[0];
    struct features *features = &recording->features;
    uint64_t header_size = 0;
    struct error *error = read_magic(recording, &header_size);
    if (error)
        return error;
    file->swap = features->swapped;
    file->start = PIPE_HEADER_SIZE;
    file->end = UINT64_MAX;
    features->modified = file->input.status.st_mtime;
    features->pipe = header_size == PIPE_HEADER_SIZE;
    if (features->pipe)
        return NULL;

    if ((error = input_spool(&file->input)))
        return error;
    struct reader header = open_section(recording, (struct section){0, header_size});
    read_bytes(&header, PIPE_HEADER_SIZE);
    uint64_t entry_size = read_u64(&header);
    struct section attrs = read_section(&header), data = read_section(&header);
    read_section(&header); /* event types, long unused */
    if (header.failed)
        return cut_in_header(recording);
    if (data.offset < header_size || data.offset > INT64_MAX || data.size > INT64_MAX)
        return damaged_header(recording, "the place of its records is impossible");
    if ((error = read_attrs(recording, attrs, entry_size)))
        return error;

    recording->described_events = recording->events.events.count;
    file->start = features->data_offset = data.offset;
    features->data_size = data.size;
    features->features_offset = data.offset + data.size;
    recording->unfinished = !data.size;
    if (!recording->unfinished) {
        file->end = features->features_offset;
        find_sections(recording, header);
    }
    return NULL;
}

static struct error *read_attr_record(struct recording *recording, struct reader body, uint64_t offset)
{
    struct reader peek = body;
    read_u32(&peek);
    uint32_t size = read_u32(&peek);
    struct reader attr = read_part(&body, size ? size : PERF_ATTR_SIZE_VER0);
    if (reader_left(&attr) < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
        return damaged_header(recording, "an event's attributes must take from 64 to 4096 bytes");
    struct error *error = event_table_add(&recording->events, attr, body);
    if (error)
        return error_wrap(error, "%s", recording->name);
    (*vec_last(&recording->events.events))->offset = offset;
    return NULL;
}

static void keep_section(struct recording *recording, uint64_t feature, struct bytes contents)
{
    if (feature < FEATURE_BITS)
        recording->features.sections[feature] = (struct bytes){
            (uint8_t *)arena_strndup(&recording->arena, (const char *)contents.data, contents.size),
            contents.size};
}

static void read_event_update(struct recording *recording, struct reader body)
{
    struct event_table *table = &recording->events;
    uint64_t kind = read_u64(&body), id = read_u64(&body);
    const char *name = read_string(&body);
    const struct event *event = hashmap_get(&table->by_id, id);
    if (kind == EVENT_UPDATE_NAME && !body.failed && (event || table->events.count == 1))
        table->events.items[event ? event->index : 0]->name = arena_strdup(&table->arena, name);
}

static struct error *read_header_record(struct recording *recording, const struct record *record)
{
    struct reader body = record_body(record);
    body.swap = recording->features.swapped;
    switch (record->type) {
    case PERF_RECORD_HEADER_ATTR:
        return read_attr_record(recording, body, record->offset);
    case PERF_RECORD_HEADER_FEATURE: {
        uint64_t feature = read_u64(&body);
        if (feature == FEATURE_EVENT_DESC)
            recording->described_events = recording->events.events.count;
        keep_section(recording, feature, (struct bytes){body.next, reader_left(&body)});
        return NULL;
    }
    case PERF_RECORD_HEADER_TRACING_DATA:
        keep_section(recording, FEATURE_TRACING_DATA, record->payload);
        return NULL;
    case PERF_RECORD_EVENT_UPDATE:
        read_event_update(recording, body);
        return NULL;
    default:
        return NULL;
    }
}

static bool ends_prelude(const struct record *record)
{
    return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_FINISHED_ROUND ||
           record->type == PERF_RECORD_FINISHED_INIT || record->type == PERF_RECORD_AUXTRACE;
}

struct error *read_prelude(struct recording *recording)
{
    struct scanner *file = &recording->files.items[0];
    bool pipe = recording->features.pipe;
    /* Other writers than perf may announce a trace later, but then they index it. */
    bool indexed = !pipe && recording->features.sections[FEATURE_AUXTRACE].size > sizeof(uint64_t);
    struct record record;
    scanner_restart(file);
    while (scanner_next(file, &record, true) == SCAN_RECORD) {
        recording->has_aux_trace |= record.type == PERF_RECORD_AUXTRACE_INFO;
        if (pipe && file->offset > MAX_PRELUDE_SIZE && record.type >= PERF_RECORD_USER_TYPE_START)
            return error_new(ERROR_UNSUPPORTED, "%s: its header is larger than the limit of 128 MiB",
                             recording->name);
        struct error *error = pipe && !file->last_was_packed ? read_header_record(recording, &record) : NULL;
        if (error)
            return error;
        bool over = ends_prelude(&record) || file->last_was_packed || file->offset > MAX_PRELUDE_SIZE / 2;
        if (indexed ? recording->has_aux_trace : over)
            break;
    }
    if (!recording->events.events.count)
        return error_first(take_scan_error(recording, file),
                           file->done ? cut_in_header(recording)
                                      : damaged_header(recording, "it lists no events"));
    scanner_restart(file);
    file->input.retain = false;
    return recording->has_aux_trace ? input_spool(&file->input) : NULL;
}
