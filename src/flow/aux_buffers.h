/* The buffers of raw trace in a recording, gathered into one queue for each CPU or thread. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"
#include "perfdata/sample.h"

struct aux_buffer {
    struct bytes data;
    uint64_t reference; /* a time stamp in the trace's units, taken when the buffer was read */
    uint64_t ordinal;   /* of the record that holds it */
    uint64_t offset;    /* the size of the queue's buffers before it */
    uint32_t number;    /* among all the recording's buffers, from 1 */
    int32_t pid, tid;   /* of the sample that holds it */
    uint64_t position;  /* in the kernel's ring buffer, counted from its first byte ever */
    bool continues;     /* it is what the kernel wrote next after the buffer before */
    bool follows_loss;  /* but tracing had stopped between the two, as the ring buffer was full */
};

struct aux_queue {
    uint32_t index;
    int32_t cpu, tid; /* either may be -1 */
    uint64_t size;
    VEC(struct aux_buffer) buffers;
};

/* A zeroed one is empty. */
struct aux_queues {
    VEC(struct aux_queue *) list; /* in order of index, after aux_queues_finish() */
    struct hashmap by_index;
    struct hashmap exits; /* tid to the ordinal of its first EXIT record */
    VEC(struct aux_loss) losses;
    struct arena copies;
    uint32_t buffer_count;
};

/* Takes in an AUXTRACE, AUX or EXIT record, and ignores others. */
void aux_queues_observe(struct aux_queues *queues, const struct record *record);

/* Takes in the trace inside a sample, for the queue of its CPU if PER_CPU and else of its thread. */
void aux_queues_add_sample(struct aux_queues *queues, const struct record *record,
                           const struct sample *sample, bool per_cpu, uint64_t reference);

/*
 * Removes from the start of NEXT what PREVIOUS already holds, and says if the rest continues PREVIOUS.
 * PREVIOUS is as it was recorded.
 */
typedef bool overlap_trimmer(const void *context, struct bytes previous, struct bytes *next);

/* Orders the queues and lays out their buffers. TRIM is NULL if buffers follow on without overlap. */
void aux_queues_finish(struct aux_queues *queues, overlap_trimmer *trim, const void *context);

/* The ordinal of the record with which the queue's thread exits, or UINT64_MAX. */
uint64_t aux_queue_exit(const struct aux_queues *queues, const struct aux_queue *queue);

/* The index of the buffer that holds OFFSET, which must be less than the queue's size. */
size_t aux_queue_buffer_at(const struct aux_queue *queue, uint64_t offset);

/* True if the trace in BUFFER goes on from the buffer before. With PERF_HABITS, losses are overlooked. */
static inline bool aux_buffer_follows_on(const struct aux_buffer *buffer, bool perf_habits)
{
    return buffer->continues && (perf_habits || !buffer->follows_loss);
}

/* Lets the system take back the memory of the queue's bytes from START up to END. */
void aux_queue_release(const struct aux_queue *queue, const struct recording *recording, uint64_t start,
                       uint64_t end);

void aux_queues_free(struct aux_queues *queues);
