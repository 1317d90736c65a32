/* A unit of work: some records and trace, which one worker turns into text. */
#pragma once

#include "pipeline/worker.h"

enum entry_kind {
    ENTRY_ITEMS,
    ENTRY_RECORD,
    /* These have been through a sampler already. */
    ENTRY_FOLLOWED_RUNS,
    ENTRY_SAMPLE,
    ENTRY_RUN,
    ENTRY_GAP,
};

struct work_entry {
    enum entry_kind kind;
    union {
        struct {
            struct shared_batch *batch; /* of which it is a user */
            size_t first, end;
        };
        struct {
            const struct record *record; /* may be NULL for a sample */
            const struct task *task;
            const struct sample *sample;
        };
        const struct run *run;
        const struct flow_item *gap;
    };
};

/* What the text was like after an entry. */
struct entry_end {
    size_t size, carried;
};

/* A zeroed one is empty. */
struct work_unit {
    VEC(struct work_entry) entries;
    struct arena arena; /* holds what they point to outside a batch */
    size_t carried;     /* what the first entry was rendered with, if the consumer carries something */
    VEC(struct entry_end) ends;
};

void unit_clear(struct work_unit *unit);
void unit_free(struct work_unit *unit);

/* These give copies that last until UNIT is cleared. */
const struct flow_item *unit_keep_gap(struct work_unit *unit, const struct flow_item *gap);
const struct run *unit_keep_run(struct work_unit *unit, const struct run *run);

/* Appends UNIT's text to the worker's. CARRIED is a guess at what the unit before it leaves. */
void unit_render(struct work_unit *unit, struct worker *worker, size_t carried);

/* Makes TEXT, which is UNIT's, what it would be had the guess been CARRIED. Returns what UNIT then leaves. */
size_t unit_mend(struct work_unit *unit, struct worker *worker, size_t carried, struct text *text);
