/*
 * The binary interface between perf script and a --dlfilter plug-in, as perf-dlfilter(1) describes it. This
 * is version 2; a plug-in built for version 0 knows a shorter form of each structure. Only the layout
 * matters.
 */
#pragma once

#include "perfdata/sample.h"

struct plugin_sample {
    uint32_t size; /* of this structure */
    uint16_t instruction_latency, retire_latency;
    uint64_t ip;
    int32_t pid, tid;
    uint64_t time, addr, id, stream_id, period, weight, transaction, instruction_count, cycle_count;
    int32_t cpu;
    uint32_t flags; /* enum branch_flag */
    uint64_t data_src, phys_addr, data_page_size, code_page_size, cgroup;
    uint8_t cpumode;
    uint8_t addr_is_code; /* resolve_addr() has an answer */
    uint16_t misc;
    uint32_t raw_size;
    const void *raw;
    uint64_t branch_count;
    const struct branch_entry *branches;
    uint64_t callchain_count;
    const uint64_t *callchain;
    const char *event_name;
    int32_t machine_pid, vcpu; /* of a guest */
};

struct plugin_place {
    uint32_t size; /* of this structure */
    uint32_t symbol_offset;
    const char *symbol;
    uint64_t address, symbol_start, symbol_end; /* all as offsets in the file */
    const char *dso;
    uint8_t binding, is_64_bit, is_kernel;
    uint32_t build_id_size;
    const uint8_t *build_id;
    uint8_t filtered; /* this and `comm` are only for the sample's ip */
    const char *comm;
    void *host_data; /* not in version 0 */
};

/* The start of the plug-in's variable perf_dlfilter_fns, which the host fills in. HOST is handed back to us.
 */
struct plugin_services {
    const struct plugin_place *(*resolve_ip)(void *host);
    const struct plugin_place *(*resolve_addr)(void *host);
    char **(*arguments)(void *host, int *count);
    int32_t (*resolve_address)(void *host, uint64_t address, struct plugin_place *place);
    const uint8_t *(*instruction)(void *host, uint32_t *length);
    const char *(*source_line)(void *host, uint32_t *line);
    const struct perf_event_attr *(*attr)(void *host);
    int32_t (*object_code)(void *host, uint64_t address, void *buffer, uint32_t size);
    void (*release_place)(void *host, struct plugin_place *place); /* a reserved slot in version 0 */
};

/* What a plug-in may export. A negative result is an error; from a filter, 0 keeps the sample. */
typedef int plugin_start(void **data, void *host);
typedef int plugin_stop(void *data, void *host);
typedef int plugin_filter(void *data, const struct plugin_sample *sample, void *host);
