/*
 * The Intel PT decoder of one stream. It reads a packet, then follows the code as far as that packet
 * vouches for. packets.c reads, walk.c follows, fast_path.c does both for the common packets, and emit.c
 * turns what happened into flow items.
 */
#pragma once

#include "decode/pt/clock.h"
#include "decode/pt/deferred_samples.h"
#include "decode/pt/lookup.h"
#include "decode/pt/tally.h"
#include "decode/pt/trace.h"

enum pt_sync {
    PT_SEEKING_PSB,
    PT_SEEKING_IP, /* the flow is lost, until a packet gives an address */
    PT_SYNCED,
    PT_CODE_MISSING, /* waits for pt_resolve_missing_code() */
    PT_FINISHED,
};

/* How a context switch in a trace of the kernel stands. */
enum pt_switch_phase {
    PT_PHASE_OFF, /* thread changes are not tied to the trace */
    PT_PHASE_NOT_TRACING,
    PT_PHASE_UNKNOWN, /* tracing began somewhere, perhaps in the middle of a switch */
    PT_PHASE_RUNNING,
    PT_PHASE_GUESSED,   /* ahead of the flow: one of the two before, and so far it has not mattered which */
    PT_PHASE_ANNOUNCED, /* the record has come, and the thread changes at switch_address */
};

/* What happened at one moment: any number of these, which become samples in this order. */
enum pt_happening {
    PT_ON_PEBS = 1 << 0,
    PT_ON_EVENT = 1 << 1,
    PT_ON_IFLAG = 1 << 2,
    PT_ON_PSB = 1 << 3,
    PT_ON_CBR = 1 << 4,
    PT_ON_MWAIT = 1 << 5,
    PT_ON_PWRE = 1 << 6,
    PT_ON_EXSTOP = 1 << 7,
    PT_ON_PWRX = 1 << 8,
    PT_ON_SAMPLE = 1 << 9,
    PT_ON_TRANSACTION = 1 << 10,
    PT_ON_PTWRITE = 1 << 11,
    PT_ON_BRANCH = 1 << 12,
};

struct pt_moment {
    uint32_t happenings;
    uint32_t flags; /* enum branch_flag, beyond those that the block implies */
    uint64_t from, to;
    step_t step;   /* if set, its block ran, and its last instruction is at `from` */
    bool partial;  /* the block goes on, and becomes a step at a later moment */
    bool exact_ip; /* a FUP packet gave `from` */
    bool ahead;    /* the latest packet is still to be reached, so the time it came with is too */
};

/* The processor's mode. Packets announce a change before the branch that makes it. */
struct pt_mode {
    uint8_t isa; /* ISA_UNKNOWN until a MODE.Exec packet */
    bool interruptible;
    bool guest;
};

/* The thread and time that items are shown with. */
struct pt_context {
    uint64_t ticks, time;
    uint64_t order; /* the greatest `ticks` so far */
    const struct task *task;
    uint64_t task_until; /* the order at which the task may change */
    size_t next_switch;
    int32_t pid, tid;
    int32_t announced_tid;
    uint8_t phase; /* enum pt_switch_phase */
    bool started;  /* the time is known */
    bool visible;  /* it lies in a range that was asked for */
    bool sought;   /* the decoder has moved to the start of the current range */
    size_t range;
};

/* How far the count of cycles has got on its way to the samples. All false unless the plan counts them. */
struct pt_cycle_state {
    bool exact;     /* a CYC packet has been seen */
    bool fresh;     /* the count belongs to the next instruction that a packet is bound to */
    bool unreached; /* with --itrace=A: it is published once the flow is there */
    bool untold;    /* it may have changed since a run told of it */
};

/*
 * All that a decoder carries across a PSB, but for its tally. Two decoders that stand before the same PSB
 * with the same bytes here, once `instructions` is made 0, go on to give the same items.
 */
struct pt_state {
    size_t buffer;
    struct pt_cursor cursor;
    uint64_t tnt; /* the bits not yet used */
    uint64_t ip, last_ip;
    uint64_t psb_offset; /* as in perf, a PSB that was searched for leaves it alone */
    uint8_t sync;        /* enum pt_sync */
    bool has_last_ip;
    bool after_cyc;
    bool calls_lost; /* in a gap since the last PSB */
    bool tracing, overflowed, in_transaction;
    struct pt_mode mode, next_mode;
    uint8_t reported_ratio;
    bool frequency_shown;
    uint16_t last_flags; /* of the last instruction that ran */
    uint16_t unbound;    /* enum pt_happening: announced, and waiting for a FUP packet */
    uint32_t epoch;

    struct pt_clock clock;
    uint64_t instructions;
    uint64_t clock_mark;   /* `instructions` when the time was last read */
    uint64_t reached_time; /* the clock as it was at the last packet that the flow has reached */
    uint64_t reached_mark;
    uint64_t period_start; /* of periodic samples, in ticks */
    bool period_running;
    struct pt_cycle_state cycles;
    struct pt_context context;
};

enum {
    PT_MOST_EVENT_DATA = 64,
    PT_PEBS_GROUPS = 17,
    PT_PEBS_ITEMS = 32,
};

/* What the packets of events have said. */
struct pt_payloads {
    uint64_t ptwrite, mwait, pwre, pwrx;
    struct pt_packet cfe;
    uint8_t tsx;
    bool fup_is_alone; /* no TIP packet follows the next FUP */
    size_t event_data_count;
    struct pt_event_data event_data[PT_MOST_EVENT_DATA];
    uint8_t pebs_group;
    bool pebs_32_bit;
    uint32_t pebs_present[PT_PEBS_GROUPS];
    uint64_t pebs[PT_PEBS_GROUPS][PT_PEBS_ITEMS];
};

struct pt_decoder {
    const struct pt_trace *trace;
    const struct aux_queue *queue;
    const struct pt_cpu *cpu; /* may be NULL */
    struct pt_state state;
    struct pt_payloads payloads;

    struct pt_tally tally;
    VEC(struct pt_tally_entry) tally_log;
    uint64_t uncounted_cycles;
    uint64_t last_sample;   /* `instructions` at the last periodic sample */
    uint64_t distance_left; /* to the next one, while a walk is between two branches; or 0 */
    struct pt_sample_log sample_log;

    /* The calls that a compressed return can match (Intel SDM 33.4.2.2), and how many predate the task. */
    VEC(step_t) calls;
    size_t stale_calls;

    step_t step;   /* at state.ip, if it is known */
    step_t origin; /* if not: the step whose link should lead there, or 0 */
    size_t origin_link;
    const struct block *ending; /* whose branch turned tracing off, until it is on again; or NULL */
    const struct image *missing_image;
    bool has_moved;        /* to a PSB that it has not read yet, with guesses at what came before */
    uint8_t guessed_phase; /* enum pt_switch_phase, if tracing is on at the PSB that it has moved to */
    bool is_ahead;         /* it began with a guess that is not confirmed yet */
    bool defers_samples;   /* while it is ahead, if the plan says so */
    bool guess_mattered;   /* PT_PHASE_GUESSED has been taken for PT_PHASE_RUNNING */

    struct flow_batch *batch; /* the last that it was given */

    /* Only while pt_decode() runs. */
    struct pt_lookup *lookup;
    bool run_open; /* steps go on the batch's last item */
};

enum pt_gap {
    PT_GAP_BAD_PACKET,
    PT_GAP_MISSING_FILE,
    PT_GAP_GUEST,
    PT_GAP_UNMAPPED_KERNEL,
    PT_GAP_UNMAPPED,
    PT_GAP_NO_INSTRUCTION,
    PT_GAP_MISMATCH,
    PT_GAP_LOST_CALL,
    PT_GAP_BAD_PSB,
    PT_GAP_NO_DESTINATION,
    PT_GAP_OVERFLOW,
    PT_GAP_FULL_BUFFER,
    PT_GAP_NO_TIME,
    PT_GAP_LOOP,
    PT_GAP_PTWRITE,
    PT_GAP_COUNT,
};

extern const struct gap_reason pt_gaps[PT_GAP_COUNT];

/* decoder.c */

void pt_decoder_init(struct pt_decoder *decoder, const struct pt_trace *trace, const struct aux_queue *queue);
void pt_decoder_free(struct pt_decoder *decoder);

/* Drops all that is known of the flow and the time, and looks for a PSB from OFFSET on. */
void pt_decoder_move(struct pt_decoder *decoder, uint64_t offset);

uint64_t pt_decoder_offset(const struct pt_decoder *decoder);

/* Adds to BATCH until it has about STEPS steps, or the stream is at OFFSET, over, or in PT_CODE_MISSING. */
void pt_decode(struct pt_decoder *decoder, struct pt_lookup *lookup, struct flow_batch *batch, size_t steps,
               uint64_t offset);

/* The next packet other than padding. PT_END if the data ends or breaks off, which the state then shows. */
struct pt_packet pt_take_packet(struct pt_decoder *decoder);

/* The next packet whose type is not among the PT_TYPE_BIT()s in IGNORED, without taking any. */
struct pt_packet pt_peek_packet(const struct pt_decoder *decoder, uint64_t ignored);

/* packets.c, events.c and ip_only.c */

void pt_on_packet(struct pt_decoder *decoder, const struct pt_packet *packet);
void pt_on_packet_while_lost(struct pt_decoder *decoder, const struct pt_packet *packet);
void pt_on_event_packet(struct pt_decoder *decoder, const struct pt_packet *packet);
void pt_on_packet_ip_only(struct pt_decoder *decoder, const struct pt_packet *packet);

/* Handles a PSB that was searched for. */
void pt_on_first_psb(struct pt_decoder *decoder);

/* Takes in a packet of PT_STATUS_TYPES, but leaves changes of mode pending. False for any other. */
bool pt_absorb(struct pt_decoder *decoder, const struct pt_packet *packet);

/* Reads a PSB's status packets. False after an error. *IP is that of its FUP packet, or 0. */
bool pt_read_psb(struct pt_decoder *decoder, uint64_t *ip);

/* The address in an IP packet, which becomes the last IP; or 0. */
uint64_t pt_packet_ip(struct pt_decoder *decoder, const struct pt_packet *packet);

/* Handles a FUP packet once the flow is at its address. MOMENT may hold further happenings. */
void pt_bind_fup(struct pt_decoder *decoder, struct pt_moment moment);

/* Notes that HAPPENING awaits the next packet if that is a FUP, and returns whether it is. */
bool pt_await_fup(struct pt_decoder *decoder, enum pt_happening happening);

void pt_set_tracing(struct pt_decoder *decoder, bool tracing);

/* Makes the announced mode the current one. Adds a change of the interrupt flag to MOMENT. */
void pt_change_mode(struct pt_decoder *decoder, struct pt_moment *moment);

/* walk.c */

/* Continues the flow at an address that no link leads to. */
void pt_jump(struct pt_decoder *decoder, uint64_t ip);

/* Each follows the code as far as a packet says, and reports an error if the two disagree. */
void pt_walk_tnt_bit(struct pt_decoder *decoder);
void pt_walk_tip(struct pt_decoder *decoder, uint64_t target, bool ends_trace);
bool pt_walk_to(struct pt_decoder *decoder, uint64_t ip);

/* Reports MOMENT, together with the instruction at the current address if that is no branch. */
void pt_walk_one(struct pt_decoder *decoder, struct pt_moment moment);

/* Reports the error behind PT_CODE_MISSING. All items before it, of all streams, must have been merged. */
void pt_resolve_missing_code(struct pt_decoder *decoder);

/* successors.c */

static inline bool pt_needs_no_packet(const struct block *block)
{
    return block->exit >= EXIT_FALL && block->exit <= EXIT_CALL;
}

/* The link by which such a block is left. */
static inline size_t pt_direct_link(const struct block *block)
{
    return block->exit == EXIT_FALL ? LINK_NEXT : LINK_TAKEN;
}

/* True if BLOCK jumps over the signature with which programs write a value as 64 TNT bits. */
bool pt_emulates_ptwrite(const struct block *block);

/* In the current maps; or NULL. */
const struct mapping *pt_mapping_at(const struct pt_decoder *decoder, uint64_t address);

/* True if the code at ADDRESS can be read. */
bool pt_has_code(const struct pt_decoder *decoder, uint64_t address);

/* The step at the current address, or 0. */
step_t pt_find_step(struct pt_decoder *decoder);

/* For the fast path, and none where it must stop: the block at ADDRESS in SPACE, and that after ORIGIN. */
struct pt_target pt_find_target(struct pt_decoder *decoder, const struct space *space, uint64_t address);
struct pt_target pt_find_successor(struct pt_decoder *decoder, step_t origin, size_t link);

/* missing_file.c; only on the query's thread, but for pt_missing_file_is_known() */

/* Take in what makes perf try a file: an MMAP or MMAP2 record, and the samples that will be shown. */
void pt_note_mapping(struct pt_source *source, const struct record *record);
void pt_note_recorded_sample(struct pt_source *source, const struct record *record);
void pt_note_samples(struct pt_trace *trace, const struct flow_batch *batch);

/* True once no more errors are to be shown for IMAGE, whose file is missing. */
bool pt_missing_file_is_known(const struct pt_decoder *decoder, const struct image *image);
void pt_count_missing_file(struct pt_decoder *decoder, const struct image *image);

/* fast_path.c */

/*
 * Decodes the common packets that start before END, for as long as nothing but steps and times comes of them.
 * The longest IP packet must fit at any place before END.
 */
void pt_decode_fast(struct pt_decoder *decoder, const uint8_t *end);

/* emit.c */

void pt_emit(struct pt_decoder *decoder, struct pt_moment moment);

/* Counts the instructions of MOMENT's block and reports them. */
void pt_execute(struct pt_decoder *decoder, struct pt_moment moment);

static inline bool pt_wants_steps(const struct pt_decoder *decoder)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    return (plan->steps || decoder->defers_samples) && (decoder->state.context.visible || plan->hides);
}

/* Adds the COUNT steps just past the end of the batch's array to the open run. Steps must be wanted. */
void pt_commit_steps(struct pt_decoder *decoder, size_t count, uint64_t next_address);

/* The enum branch_flag bits that all instructions have in the current state. */
uint32_t pt_state_flags(const struct pt_decoder *decoder);

/* Makes the next step the first of a run that tells of cycles. INSTRUCTIONS count up to its sample. */
void pt_begin_run_with_ipc(struct pt_decoder *decoder, uint64_t instructions);

/* Shows the time that the flow has reached, which changes nothing else about the context. */
void pt_advance_calmly(struct pt_decoder *decoder);

/* With coarse times: brings the context's time and order, and the last item's, up to its ticks. */
void pt_retime(struct pt_decoder *decoder);

/* An item with the current thread and time. */
struct flow_item pt_item(const struct pt_decoder *decoder, enum flow_kind kind, uint32_t flags);

/* Reports an error at the current address, and goes on in state RESUME. */
void pt_fail(struct pt_decoder *decoder, enum pt_gap gap, enum pt_sync resume);

/* Adds an error that leaves the time alone and that perf does not print. */
void pt_add_quiet_gap(struct pt_decoder *decoder, enum pt_gap gap);

/* Adds a FLOW_BREAK item, if true stacks are kept. */
void pt_add_break(struct pt_decoder *decoder);

/* context.c */

/* The time, in ticks, that MOMENT will be shown with. */
uint64_t pt_moment_ticks(const struct pt_decoder *decoder, const struct pt_moment *moment);

/* The time at the current instruction, estimated from the instructions since the last time stamp. */
uint64_t pt_estimated_ticks(const struct pt_decoder *decoder);

/* Moves the context to a time, and with it to that time's thread and range. */
void pt_context_advance(struct pt_decoder *decoder, uint64_t ticks);

/* The last time at which the flow is as visible as it is now. */
uint64_t pt_context_last_calm_time(const struct pt_decoder *decoder);

/* Finds the task for the context's order. */
void pt_context_refresh(struct pt_decoder *decoder);

/* Follows the kernel's context switch through a branch with these flags. */
void pt_context_branch(struct pt_decoder *decoder, uint32_t flags, uint64_t target);

/* Lets an announced thread take over, and goes on in PHASE. */
void pt_context_settle_switch(struct pt_decoder *decoder, enum pt_switch_phase phase);

/* periodic.c */

/* How many instructions can run from here with no need of pt_count_periodically(). */
uint64_t pt_instructions_before_sample(struct pt_decoder *decoder);

/* Takes it that the present period of time has had its sample. */
void pt_join_period(struct pt_decoder *decoder, bool running);

/* Counts STEP's instructions, and reports the samples within it. True if its last instruction is one. */
bool pt_count_periodically(struct pt_decoder *decoder, step_t step);

/* For a walk that ends before its first instruction. As in perf, that too can begin a period of time. */
void pt_count_nothing(struct pt_decoder *decoder);

/* Counts the instruction at an error. If it is a sample, that sample is lost. */
void pt_count_unshown(struct pt_decoder *decoder);

/* Adds the FLOW_INSTRUCTION and FLOW_CYCLES events for a sample. HAS_IPC says that the cycles are current. */
void pt_add_periodic_samples(struct pt_decoder *decoder, struct flow_event event, uint32_t flags,
                             bool has_ipc);

/* synth.c and pebs.c */

/* Adds the FLOW_SYNTH items for those of MOMENT's happenings that are in WHICH. */
void pt_add_synth(struct pt_decoder *decoder, const struct pt_moment *moment, uint32_t flags, uint32_t which);
void pt_add_pebs(struct pt_decoder *decoder, const struct pt_moment *moment);
void pt_add_sample(struct pt_decoder *decoder, const struct sample *sample);
