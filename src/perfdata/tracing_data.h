/* The TRACING_DATA feature: the formats of the tracepoints, as tracefs gave them. */
#pragma once

#include "base/vec.h"

struct tracepoint_format {
    const char *system;
    struct bytes text;
    struct bytes name; /* within the text */
    uint64_t id;       /* attr.config of its events */
};

/* Pointers lead into the section. */
struct tracing_data {
    bool big_endian;
    uint8_t long_size;
    uint32_t page_size;
    struct bytes header_page;
    VEC(struct tracepoint_format) formats; /* by ID */
    struct bytes kallsyms, printk_formats, command_lines;
};

/* Returns false if SECTION is damaged. DATA then has what came before the damage, and must still be freed. */
bool tracing_data_parse(struct bytes section, struct tracing_data *data);
const struct tracepoint_format *tracing_data_find(const struct tracing_data *data, uint64_t id);
void tracing_data_free(struct tracing_data *data);
