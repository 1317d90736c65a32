#include "perfdata/writer.h"

#include "base/file.h"
#include "base/vec.h"

#include <errno.h>
#include <unistd.h>

enum {
    FILE_HEADER_SIZE = 104,
    STREAM_HEADER_SIZE = 16,
    SECTION_SIZE = 16,     /* an offset and a size */
    STRING_ALIGNMENT = 64, /* in features */
    FLUSH_SIZE = 1 << 18,
};

struct written_event {
    struct perf_event_attr attr;
    char *name;
    struct text ids;
};

struct writer {
    int fd;
    const char *name;
    bool is_stream;
    int failure; /* errno of the first failed write */
    VEC(struct written_event) events;
    struct text pending; /* bytes not yet written */
    uint64_t flushed;    /* bytes before those */
    uint64_t attrs_offset;
    uint64_t data_offset;  /* 0 until the first record */
    struct text aux_index; /* the offset and size of each AUXTRACE record */
    struct text body;      /* scratch space for a record */
    struct text features[FEATURE_KNOWN_END];
    uint64_t feature_mask;
};

struct writer *writer_create(int fd, const char *name)
{
    struct writer *writer = xcalloc(1, sizeof(*writer));
    writer->fd = fd;
    writer->name = name;
    return writer;
}

struct writer *writer_create_stream(int fd, const char *name)
{
    struct writer *writer = writer_create(fd, name);
    writer->is_stream = true;
    return writer;
}

bool writer_has_failed(const struct writer *writer)
{
    return writer->failure != 0;
}

static uint64_t position(const struct writer *writer)
{
    return writer->flushed + writer->pending.size;
}

void writer_flush(struct writer *writer)
{
    if (!writer->failure)
        writer->failure = -write_all(writer->fd, writer->pending.data, writer->pending.size);
    writer->flushed += writer->pending.size;
    writer->pending.size = 0;
}

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void put_padded(struct text *out, const void *data, size_t size, size_t total)
{
    text_add(out, data, size);
    text_fill(out, 0, (ptrdiff_t)(total - size));
}

static void put_section(struct text *out, uint64_t offset, uint64_t size)
{
    put_u64(out, offset);
    put_u64(out, size);
}

void put_feature_string(struct text *body, const char *string)
{
    size_t length = strlen(string), total = padded(length + 1, STRING_ALIGNMENT);
    put_u32(body, (uint32_t)total);
    put_padded(body, string, length, total);
}

size_t writer_add_event(struct writer *writer, const struct perf_event_attr *attr, const char *name,
                        const uint64_t *ids, size_t id_count)
{
    struct written_event event = {.attr = *attr, .name = xstrdup(name)};
    event.attr.size = sizeof(event.attr);
    text_add(&event.ids, ids, id_count * sizeof(*ids));
    vec_push(&writer->events, event);
    return writer->events.count - 1;
}

static void put_file_header(struct writer *writer, uint64_t data_size, uint64_t feature_mask)
{
    struct text *out = &writer->pending;
    put_u64(out, PERFDATA_MAGIC);
    put_u64(out, FILE_HEADER_SIZE);
    put_u64(out, sizeof(struct perf_event_attr) + SECTION_SIZE);
    put_section(out, writer->attrs_offset, writer->data_offset - writer->attrs_offset);
    put_section(out, writer->data_offset, data_size);
    put_section(out, 0, 0);
    put_padded(out, &feature_mask, sizeof(feature_mask), FEATURE_BITS / 8);
}

static void add_own_features(struct writer *writer)
{
    struct text *out = writer_feature(writer, FEATURE_EVENT_DESC);
    put_u32(out, (uint32_t)writer->events.count);
    put_u32(out, sizeof(struct perf_event_attr));
    vec_for_each (event, &writer->events) {
        text_add(out, &event->attr, sizeof(event->attr));
        put_u32(out, (uint32_t)(event->ids.size / sizeof(uint64_t)));
        put_feature_string(out, event->name);
        text_add(out, event->ids.data, event->ids.size);
    }
    if (writer->aux_index.size) {
        out = writer_feature(writer, FEATURE_AUXTRACE);
        put_u64(out, writer->aux_index.size / SECTION_SIZE);
        text_add(out, writer->aux_index.data, writer->aux_index.size);
    }
}

/* Adds a record of one of perf's own types, of two parts. */
static void put_header_record(struct text *out, uint32_t type, struct bytes first, struct bytes second)
{
    size_t size = padded(RECORD_HEADER_SIZE + first.size + second.size, 8);
    text_add(out, &(struct perf_event_header){type, 0, (uint16_t)size}, RECORD_HEADER_SIZE);
    text_add(out, first.data, first.size);
    put_padded(out, second.data, second.size, size - RECORD_HEADER_SIZE - first.size);
}

static void begin_stream(struct writer *writer)
{
    struct text *out = &writer->pending;
    put_u64(out, PERFDATA_MAGIC);
    put_u64(out, STREAM_HEADER_SIZE);
    vec_for_each (event, &writer->events)
        put_header_record(out, PERF_RECORD_HEADER_ATTR,
                          (struct bytes){(const uint8_t *)&event->attr, sizeof(event->attr)},
                          text_bytes(&event->ids));
    add_own_features(writer);
    for (uint64_t i = 0; i < FEATURE_KNOWN_END; i++)
        if (writer->feature_mask >> i & 1 && i != FEATURE_BUILD_ID)
            put_header_record(out, PERF_RECORD_HEADER_FEATURE, (struct bytes){(const uint8_t *)&i, sizeof(i)},
                              text_bytes(&writer->features[i]));
    writer->data_offset = out->size;
}

/* Until writer_finish() the header says "no data, no features", as that of a running `perf record` does. */
static void begin_data(struct writer *writer)
{
    if (writer->is_stream && !writer->data_offset)
        begin_stream(writer);
    if (writer->data_offset)
        return;
    writer->attrs_offset = FILE_HEADER_SIZE;
    vec_for_each (event, &writer->events)
        writer->attrs_offset += event->ids.size;
    writer->data_offset =
        writer->attrs_offset + writer->events.count * (sizeof(struct perf_event_attr) + SECTION_SIZE);

    put_file_header(writer, 0, 0);
    vec_for_each (event, &writer->events)
        text_add(&writer->pending, event->ids.data, event->ids.size);
    uint64_t ids_offset = FILE_HEADER_SIZE;
    vec_for_each (event, &writer->events) {
        text_add(&writer->pending, &event->attr, sizeof(event->attr));
        put_section(&writer->pending, ids_offset, event->ids.size);
        ids_offset += event->ids.size;
    }
}

static void put_identity(struct text *out, const struct perf_event_attr *attr,
                         const struct writer_identity *who)
{
    uint64_t fields = attr->sample_id_all ? attr->sample_type : 0;
    if (fields & PERF_SAMPLE_TID) {
        put_u32(out, (uint32_t)who->pid);
        put_u32(out, (uint32_t)who->tid);
    }
    if (fields & PERF_SAMPLE_TIME)
        put_u64(out, who->time);
    if (fields & PERF_SAMPLE_ID)
        put_u64(out, who->id);
    if (fields & PERF_SAMPLE_STREAM_ID)
        put_u64(out, who->id);
    if (fields & PERF_SAMPLE_CPU) {
        put_u32(out, (uint32_t)who->cpu);
        put_u32(out, 0);
    }
    if (fields & PERF_SAMPLE_IDENTIFIER)
        put_u64(out, who->id);
}

void writer_record(struct writer *writer, uint32_t type, uint16_t misc, const void *body, size_t size,
                   const struct writer_identity *who)
{
    begin_data(writer);
    struct text *out = &writer->pending;
    size_t start = out->size;
    text_fill(out, 0, RECORD_HEADER_SIZE);
    put_padded(out, body, size, padded(size, 8));
    if (who)
        put_identity(out, &writer->events.items[who->event].attr, who);

    if (out->size - start > UINT16_MAX && !writer->failure)
        writer->failure = EMSGSIZE;
    struct perf_event_header header = {type, misc, (uint16_t)(out->size - start)};
    memcpy(out->data + start, &header, sizeof(header));
    if (out->size >= FLUSH_SIZE)
        writer_flush(writer);
}

void writer_copy(struct writer *writer, struct bytes records)
{
    begin_data(writer);
    text_add(&writer->pending, records.data, records.size);
}

static struct text *begin_body(struct writer *writer)
{
    writer->body.size = 0;
    return &writer->body;
}

void writer_comm(struct writer *writer, const struct writer_identity *who, const char *name, bool exec)
{
    struct text *body = begin_body(writer);
    put_u32(body, (uint32_t)who->pid);
    put_u32(body, (uint32_t)who->tid);
    text_add(body, name, strlen(name) + 1);
    writer_record(writer, PERF_RECORD_COMM, exec ? PERF_RECORD_MISC_COMM_EXEC : 0, body->data, body->size,
                  who);
}

void writer_mmap(struct writer *writer, const struct writer_identity *who,
                 const struct writer_mapping *mapping)
{
    struct text *body = begin_body(writer);
    put_u32(body, (uint32_t)who->pid);
    put_u32(body, (uint32_t)who->tid);
    put_u64(body, mapping->start);
    put_u64(body, mapping->size);
    put_u64(body, mapping->offset);
    put_u32(body, mapping->major);
    put_u32(body, mapping->minor);
    put_u64(body, mapping->inode);
    put_u64(body, mapping->generation);
    put_u32(body, mapping->protection);
    put_u32(body, mapping->flags);
    text_add(body, mapping->path, strlen(mapping->path) + 1);
    writer_record(writer, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, body->data, body->size, who);
}

void writer_task(struct writer *writer, const struct writer_identity *who, uint32_t type, int32_t parent_pid,
                 int32_t parent_tid)
{
    struct text *body = begin_body(writer);
    put_u32(body, (uint32_t)who->pid);
    put_u32(body, (uint32_t)parent_pid);
    put_u32(body, (uint32_t)who->tid);
    put_u32(body, (uint32_t)parent_tid);
    put_u64(body, who->time);
    writer_record(writer, type, 0, body->data, body->size, who);
}

void writer_auxtrace(struct writer *writer, const struct writer_aux *aux, struct bytes trace)
{
    begin_data(writer);
    struct text *body = begin_body(writer);
    put_u64(body, padded(trace.size, 8));
    put_u64(body, aux->offset);
    put_u64(body, aux->reference);
    put_u32(body, aux->buffer);
    put_u32(body, (uint32_t)aux->tid);
    put_u32(body, (uint32_t)aux->cpu);
    put_u32(body, 0);
    put_section(&writer->aux_index, position(writer), RECORD_HEADER_SIZE + body->size);
    writer_record(writer, PERF_RECORD_AUXTRACE, 0, body->data, body->size, NULL);
    put_padded(&writer->pending, trace.data, trace.size, padded(trace.size, 8));
    writer_flush(writer);
}

struct text *writer_feature(struct writer *writer, enum feature feature)
{
    writer->feature_mask |= UINT64_C(1) << feature;
    return &writer->features[feature];
}

void writer_add_build_id(struct writer *writer, const char *path, struct bytes id)
{
    struct text *out = writer_feature(writer, FEATURE_BUILD_ID);
    size_t id_size = MIN(id.size, (size_t)BUILD_ID_MAX_SIZE);
    size_t length = strlen(path), total = padded(length + 1, STRING_ALIGNMENT);
    struct perf_event_header header = {
        .misc = PERF_RECORD_MISC_USER | MISC_BUILD_ID_HAS_SIZE,
        .size = (uint16_t)(RECORD_HEADER_SIZE + 4 + BUILD_ID_MAX_SIZE + 4 + total),
    };
    text_add(out, &header, sizeof(header));
    put_u32(out, UINT32_MAX); /* the host, not a guest */
    put_padded(out, id.data, id_size, BUILD_ID_MAX_SIZE);
    put_padded(out, &(uint8_t){(uint8_t)id_size}, 1, 4);
    put_padded(out, path, length, total);
}

static void put_features(struct writer *writer)
{
    uint64_t offset = position(writer) + SECTION_SIZE * (uint64_t)__builtin_popcountll(writer->feature_mask);
    for (unsigned i = 0; i < FEATURE_KNOWN_END; i++) {
        if (writer->feature_mask >> i & 1)
            put_section(&writer->pending, offset, writer->features[i].size);
        offset += writer->features[i].size;
    }
    for (unsigned i = 0; i < FEATURE_KNOWN_END; i++)
        text_add(&writer->pending, writer->features[i].data, writer->features[i].size);
}

static void destroy(struct writer *writer)
{
    vec_for_each (event, &writer->events) {
        free(event->name);
        text_free(&event->ids);
    }
    vec_free(&writer->events);
    for (unsigned i = 0; i < FEATURE_KNOWN_END; i++)
        text_free(&writer->features[i]);
    text_free(&writer->pending);
    text_free(&writer->aux_index);
    text_free(&writer->body);
    free(writer);
}

static void finish_file(struct writer *writer)
{
    uint64_t data_size = position(writer) - writer->data_offset;
    add_own_features(writer);
    put_features(writer);
    writer_flush(writer);

    if (lseek(writer->fd, 0, SEEK_SET) != 0 && !writer->failure)
        writer->failure = errno;
    put_file_header(writer, data_size, writer->feature_mask);
}

struct error *writer_finish(struct writer *writer)
{
    begin_data(writer);
    if (!writer->is_stream)
        finish_file(writer);
    writer_flush(writer);
    struct error *error =
        writer->failure ? error_errno(writer->failure, "cannot write %s", writer->name) : NULL;
    destroy(writer);
    return error;
}
