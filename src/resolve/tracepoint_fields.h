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

struct field_layout {
    const char *name, *declaration;
    enum value_kind kind;
    uint64_t offset, size;
    /* The field is a word with the length of the data in its high half, and in its low half where that is. */
    bool is_locator, is_relative;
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

/* NULL if EVENT is no tracepoint, or the recording lacks its format. */
const struct tracepoint_format *tracepoint_format_of(struct tracepoint_fields *fields,
                                                     const struct event *event);

/* The field of EVENT at INDEX, or NULL. */
const struct field_layout *tracepoint_layout(struct tracepoint_fields *fields, const struct event *event,
                                             size_t index);

/* Reads the field of SAMPLE at INDEX. False if there is none, or the sample is too short for it. */
bool tracepoint_value(struct tracepoint_fields *fields, const struct sample *sample, size_t index,
                      struct tracepoint_value *value);
