/*
 * The fields of a tracepoint's samples, as values. libtraceevent, which makes their text, believes any format
 * and so has to be kept from crashing with signals and processes; this reads the list of fields by itself.
 */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "perfdata/sample.h"
#include "perfdata/tracing_data.h"

enum value_kind {
    VALUE_UNSIGNED,
    VALUE_SIGNED,
    VALUE_STRING, /* without the zero that ends it */
    VALUE_BYTES,  /* any other array, in the byte order of the recorded machine */
};

struct tracepoint_value {
    const char *name;
    enum value_kind kind;
    uint64_t number;    /* extended to 64 bits */
    struct bytes bytes; /* in the sample */
};

/* Set `recording`, and zero the rest. Formats are read on first use. */
struct tracepoint_fields {
    const struct recording *recording;
    bool parsed;
    struct tracing_data data;
    struct hashmap by_id;
    struct arena arena;
};

void tracepoint_fields_free(struct tracepoint_fields *fields);

/* Reads the field of SAMPLE at INDEX. False if there is none, or the sample is too short for it. */
bool tracepoint_value(struct tracepoint_fields *fields, const struct sample *sample, size_t index,
                      struct tracepoint_value *value);
