/* How each type of record is laid out: checking one against that, and changing its byte order. */
#pragma once

#include "perfdata/recording.h"

#include <string.h>

/* The fields that end every record but a sample, if its event has sample_id_all. */
#define IDENTITY_FIELDS                                                                                      \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |         \
     PERF_SAMPLE_IDENTIFIER)

/* The fields of one word each that begin a sample. */
#define LEADING_FIELDS (IDENTITY_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

/* The bytes that FIELDS take, one word for each bit. */
static inline size_t fields_size(uint64_t fields)
{
    /* Without an instruction for it, __builtin_popcountll() is a call. */
    fields -= (fields >> 1) & UINT64_C(0x5555555555555555);
    fields = (fields & UINT64_C(0x3333333333333333)) + ((fields >> 2) & UINT64_C(0x3333333333333333));
    fields = (fields + (fields >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (size_t)((fields * UINT64_C(0x0101010101010101)) >> 56) * sizeof(uint64_t);
}

/* The fields that the samples of EVENT have in the file. */
static inline uint64_t written_fields(const struct event *event)
{
    return event->attr.sample_type & ~event->unwritten_fields;
}

static inline size_t identity_size(const struct event *event)
{
    return event->attr.sample_id_all ? fields_size(event->attr.sample_type & IDENTITY_FIELDS) : 0;
}

/* How the values that PERF_SAMPLE_READ gives are arranged, in bytes. */
struct read_layout {
    size_t first;  /* where the first counter's value is */
    size_t id;     /* from a value to its ID; 0 if there is none */
    size_t stride; /* from a value to the next, or to the end */
};
struct read_layout layout_of_read(uint64_t read_format);

/* Where the identity fields of RECORD end; some kernels leave rubbish after them. SWAP tells its order. */
size_t layout_identity_end(const struct record *record, const struct event *event, bool swap);

/* The time of a record that has at least a header, or 0. */
uint64_t layout_time(const struct record *record);

/* True if retread knows how records of this type are laid out. */
bool layout_is_known(uint32_t type);

/* The fixed fields of a known type, in the notation that layout.c explains. */
const char *layout_fields(uint32_t type);

/* Returns NULL if RECORD, in the host's byte order, holds all that its type calls for; else what is wrong. */
const char *layout_check(const struct record *record);

/* Changes BYTES, a copy of RECORD from a writer with the other byte order, to the host's. */
void layout_swap_record(const struct record *record, uint8_t *bytes);
void layout_swap_attr(uint8_t *attr, size_t size);
