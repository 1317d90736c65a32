/*
 * What is known of a sample beyond its own fields. It follows the sample's bytes, so that it goes wherever
 * they are copied, and sample_parse() prefers it to them.
 */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

struct amendment {
    int32_t pid, tid;
    uint64_t ip, period, cgroup;
    uint64_t callchain[]; /* to the end of the record */
};

/* RECORD's bytes as they are in the file. */
static inline struct bytes record_written_bytes(const struct record *record)
{
    const struct perf_event_header *header = (const void *)record->bytes.data;
    return record->amended ? (struct bytes){record->bytes.data, header->size} : record->bytes;
}

/* Where the amendment starts, for a sample of SIZE bytes. */
static inline size_t amendment_offset(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Fills BUFFER with RECORD and FIELDS, which is NULL if they are damaged. Append the call chain to it. */
static inline void amendment_begin(struct text *buffer, const struct record *record,
                                   const struct amendment *fields)
{
    buffer->size = 0;
    text_add(buffer, record->bytes.data, record->bytes.size);
    text_fill(buffer, 0, (ptrdiff_t)(amendment_offset(buffer->size) - buffer->size));
    if (fields)
        text_add(buffer, fields, sizeof(*fields));
}

/* Makes BUFFER the bytes of RECORD. */
static inline void amendment_end(const struct text *buffer, struct record *record)
{
    record->bytes = (struct bytes){(const uint8_t *)buffer->data, buffer->size};
    record->transient = record->amended = true;
}
