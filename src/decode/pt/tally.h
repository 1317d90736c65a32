/*
 * The counts that depend on the whole trace so far: cycles, and what has passed since the last sample. A
 * decoder that is ahead cannot know them. It logs what it would do to them, and that is done afterwards.
 */
#pragma once

#include "base/vec.h"
#include "decode/pt/config.h"
#include "flow/flow.h"

/* Each kind of sample tells the instructions and cycles since the last of its kind that did. */
enum pt_ipc_kind {
    PT_IPC_OF_BRANCHES,
    PT_IPC_OF_INSTRUCTIONS,
    PT_IPC_OF_CYCLES,
    PT_IPC_KINDS,
};

enum pt_tally_action {
    PT_TALLY_RESTART,  /* without CYC packets: tracing begins or the frequency changes, at the time `when` */
    PT_TALLY_ESTIMATE, /* and it has gone on up to `when`, at the core:bus ratio in `detail` */
    PT_TALLY_PUBLISH,  /* samples tell of the cycles up to here */
    /* For these `when` counts instructions, and `item` is an index in the batch. */
    PT_TALLY_IPC, /* `detail` is an enum pt_ipc_kind */
    PT_TALLY_PERIOD,
};

struct pt_tally_entry {
    uint64_t when;
    uint32_t item;
    uint8_t action, detail;
    uint64_t cycles; /* that CYC packets have told of since the entry before */
};

struct pt_tally {
    uint64_t cycles, published;
    uint64_t base_time, base_cycles; /* where the estimate starts */
    struct flow_ipc marks[PT_IPC_KINDS];
    uint64_t last_shown; /* the instructions at the last periodic sample */
};

void pt_tally_apply(struct pt_tally *tally, const struct pt_tally_entry *entry,
                    const struct pt_config *config, struct flow_batch *batch);

/* What a sample after so many INSTRUCTIONS tells. Each makes it the last one that did. */
struct flow_ipc pt_tally_take_ipc(struct pt_tally *tally, enum pt_ipc_kind kind, uint64_t instructions);
uint64_t pt_tally_take_period(struct pt_tally *tally, uint64_t instructions);

/* Counts instructions from what has been number ORIGIN. */
void pt_tally_rebase(struct pt_tally *tally, uint64_t origin);
