/* Pieces of text that the files of this folder share. */
#pragma once

#include "perfdata/features.h"
#include "script/records/records.h"

/* Adds " xx" for each byte, and spaces in place of more up to WIDTH bytes. */
void add_hex_bytes(struct text *out, struct bytes bytes, size_t width);

/* Adds BEFORE, NAME with its control characters escaped, and AFTER. */
void add_name_between(struct text *out, const char *before, const char *name, const char *after);

/* Writes rising numbers as a list like 0-3,8. Set `out` and zero the rest. */
struct range_list {
    struct text *out;
    int64_t first, last; /* of the range not yet written */
    bool started;
};
void range_list_add(struct range_list *list, int64_t number);
void range_list_end(struct range_list *list);

/* What record_text() puts after the type's name. Returns false for a type of which it says no more. */
bool add_record_details(struct text *out, const struct record *record, const struct task *task);

/* What -D puts after "PERF_RECORD_SAMPLE". */
void add_sample_dump(struct text *out, const struct recording *recording, const struct record *record);

/* What -D puts after "PERF_RECORD_CALLCHAIN_DEFERRED". */
void add_deferred_chain_dump(struct text *out, const struct record *record, const struct sample *identity);

/* Adds ", name = value" for the fields of ATTR. NAME is its event's. */
void add_attr_fields(struct text *out, const struct features *features, const struct perf_event_attr *attr,
                     const char *name);

/* The sections that only -I shows. */
void add_cpu_topology(struct text *out, const struct recording *recording, struct reader *reader);
void add_numa_topology(struct text *out, const struct recording *recording, struct reader *reader);
void add_caches(struct text *out, const struct recording *recording, struct reader *reader);
void add_memory_topology(struct text *out, const struct recording *recording, struct reader *reader);
void add_hybrid_topology(struct text *out, const struct recording *recording, struct reader *reader);
