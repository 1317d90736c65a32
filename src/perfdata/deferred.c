#include "perfdata/deferred.h"

#include "perfdata/amendment.h"
#include "perfdata/bounds.h"
#include "perfdata/records.h"
#include "perfdata/sample.h"

#include <stdlib.h>

struct held_record {
    struct record record;
    struct held_record *older, *newer; /* among all that wait */
    /* A thread's samples make a ring, in which the oldest follows the newest. Ready records make a list. */
    struct held_record *next;
    uint64_t cookie;
    uint32_t tid;
    bool matched;
    uint64_t bytes[];
};

static size_t held_size(const struct record *record)
{
    return sizeof(struct held_record) + record->bytes.size;
}

static struct held_record *copy_record(const struct record *record)
{
    struct held_record *held = xmalloc(held_size(record));
    *held = (struct held_record){*record};
    held->record.bytes.data = memcpy(held->bytes, record->bytes.data, record->bytes.size);
    return held;
}

static void make_ready(struct deferred_chains *deferred, struct held_record *held)
{
    held->next = NULL;
    *(deferred->ready ? &deferred->ready_end->next : &deferred->ready) = held;
    deferred->ready_end = held;
}

/* Makes the oldest waiting sample of a thread ready, and returns it; NULL if it has none. */
static struct held_record *release_one(struct deferred_chains *deferred, uint32_t tid)
{
    struct held_record *newest = hashmap_get(&deferred->threads, tid);
    if (!newest)
        return NULL;
    struct held_record *held = newest->next;
    if (held == newest)
        hashmap_remove(&deferred->threads, tid);
    newest->next = held->next;
    *(held->older ? &held->older->newer : &deferred->oldest) = held->newer;
    *(held->newer ? &held->newer->older : &deferred->newest) = held->older;
    deferred->size -= held_size(&held->record);
    make_ready(deferred, held);
    return held;
}

void deferred_give_up(struct deferred_chains *deferred)
{
    if (deferred->oldest)
        release_one(deferred, deferred->oldest->tid);
}

/* A cookie lasts until its thread leaves the kernel, so samples with an earlier one have missed their frames.
 */
static void release_orphans(struct deferred_chains *deferred, uint32_t tid, uint64_t cookie)
{
    const struct held_record *newest = hashmap_get(&deferred->threads, tid);
    if (newest && newest->cookie != cookie)
        while (release_one(deferred, tid))
            deferred->orphaned++;
}

static void hold_sample(struct deferred_chains *deferred, struct record *record)
{
    const struct event *sampled = record->counter.sampled ? record->counter.sampled : record->event;
    struct sample sample;
    if (!sampled->defers_callchains || record->amended || !sample_parse(record, &sample) ||
        sample.callchain_count < 2 || sample.callchain[sample.callchain_count - 2] != CONTEXT_USER_DEFERRED)
        return;
    struct held_record *held = copy_record(record);
    held->record.counter.repeat = true;
    held->cookie = sample.callchain[sample.callchain_count - 1];
    held->tid = (uint32_t)sample.tid;
    record->type = RECORD_EMPTY_SAMPLE;

    release_orphans(deferred, held->tid, held->cookie);
    struct held_record *previous = hashmap_get(&deferred->threads, held->tid);
    held->next = previous ? previous->next : held;
    if (previous)
        previous->next = held;
    hashmap_put(&deferred->threads, held->tid, held);
    held->older = deferred->newest;
    *(held->older ? &held->older->newer : &deferred->oldest) = held;
    deferred->newest = held;

    for (deferred->size += held_size(record); deferred->size > MAX_DEFERRED_SIZE; deferred->orphaned++)
        deferred_give_up(deferred);
}

static void match_samples(struct deferred_chains *deferred, const struct record *record)
{
    struct sample identity;
    if (!sample_parse_identity(record, &identity))
        return;
    struct deferred_callchain_record chain = record_deferred_callchain(record);
    deferred->chain.size = 0;
    text_add(&deferred->chain, chain.addresses, chain.count * sizeof(*chain.addresses));
    release_orphans(deferred, (uint32_t)identity.tid, chain.cookie);
    for (struct held_record *held; (held = release_one(deferred, (uint32_t)identity.tid)); deferred->merged++)
        held->matched = true;
}

/* RECORD ends a thread, or gives its number to another: the samples that still wait go before it. */
static void end_thread(struct deferred_chains *deferred, struct record *record)
{
    uint32_t tid = (uint32_t)record_task(record).tid;
    while (release_one(deferred, tid))
        continue;
    if (deferred->ready) {
        make_ready(deferred, copy_record(record));
        deferred_take(deferred, record);
    }
}

static bool only_threads_are_recorded(struct id_index_record index)
{
    for (size_t i = 0; i < index.count; i++)
        if (index.entries[i].tid == -1)
            return false;
    return index.count > 0;
}

void deferred_observe(struct deferred_chains *deferred, struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        hold_sample(deferred, record);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        match_samples(deferred, record);
        break;
    case PERF_RECORD_ID_INDEX:
        deferred->ends_with_threads = only_threads_are_recorded(record_id_index(record));
        break;
    case PERF_RECORD_EXIT:
        /* The kernel unwinds an exiting thread after this record, which only events of whole CPUs see. */
        if (deferred->ends_with_threads)
            end_thread(deferred, record);
        break;
    case PERF_RECORD_FORK:
        end_thread(deferred, record);
        break;
    default:
        break;
    }
}

/* Puts the user frames in place of the cookie. Without them, a sample of user code still has its own. */
static void complete_sample(struct deferred_chains *deferred, const struct sample *sample, bool matched,
                            struct record *record)
{
    static const uint64_t user = (uint64_t)PERF_CONTEXT_USER;
    struct text *buffer = &deferred->delivered;
    amendment_begin(
        buffer, record,
        &(struct amendment){sample->pid, sample->tid, sample->ip, sample->period, sample->cgroup});
    text_add(buffer, sample->callchain, (sample->callchain_count - 2) * sizeof(uint64_t));
    if (matched && deferred->chain.size) {
        text_add(buffer, &user, sizeof(user));
        text_add(buffer, deferred->chain.data, deferred->chain.size);
    } else if (sample->cpumode == PERF_RECORD_MISC_USER && sample->ip) {
        text_add(buffer, &user, sizeof(user));
        text_add(buffer, &sample->ip, sizeof(sample->ip));
    }
    amendment_end(buffer, record);
}

bool deferred_take(struct deferred_chains *deferred, struct record *record)
{
    struct held_record *held = deferred->ready;
    if (!held)
        return false;
    deferred->ready = held->next;
    *record = held->record;
    struct sample sample;
    if (record->type == PERF_RECORD_SAMPLE && sample_parse(record, &sample)) {
        complete_sample(deferred, &sample, held->matched, record);
    } else {
        deferred->delivered.size = 0;
        text_add(&deferred->delivered, record->bytes.data, record->bytes.size);
        record->bytes.data = (const uint8_t *)deferred->delivered.data;
        record->transient = true;
    }
    free(held);
    return true;
}

void deferred_free(struct deferred_chains *deferred)
{
    while (deferred->oldest)
        deferred_give_up(deferred);
    for (struct held_record *held; (held = deferred->ready); free(held))
        deferred->ready = held->next;
    hashmap_free(&deferred->threads);
    text_free(&deferred->chain);
    text_free(&deferred->delivered);
}
