#include "flow/source.h"

#include "base/pool.h"
#include "perfdata/records.h"

uint64_t trace_source_size(const struct trace_source *source)
{
    uint64_t size = 0;
    vec_for_each (stream, &source->streams)
        size += stream->size;
    return size;
}

unsigned decoding_threads(const struct decoding *decoding)
{
    return decoding->pool ? pool_size(decoding->pool) : 1;
}

void decoding_plan_periods(struct decoding *decoding, enum period_scope scope, uint64_t chunk_size)
{
    const struct itrace *itrace = &decoding->itrace;
    decoding->periodic.period =
        itrace->instructions && !itrace_every_instruction(itrace) ? itrace->period : 0;
    decoding->periodic.scope = scope;
    /* A seek to a cut would not know the count there. */
    uint64_t period = decoding->periodic.period;
    decoding->chunk_size =
        period && (decoding->checkpoints || period < SHORTEST_PERIOD_IN_CHUNKS) ? 0 : chunk_size;
}

bool record_changes_tasks(const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_BPF_EVENT:
    case PERF_RECORD_TEXT_POKE:
        return true;
    default:
        return false;
    }
}

void trace_add_lost_data(const struct decoding *decoding, const struct record *aux,
                         const struct gap_reason *reason, struct flow_batch *batch)
{
    struct sample identity;
    if (!(record_aux(aux).flags & PERF_AUX_FLAG_TRUNCATED) || !sample_parse_identity(aux, &identity))
        return;
    struct flow_item item = {
        .kind = FLOW_GAP,
        .time = identity.time,
        .cpu = identity.cpu,
        .task = machine_task(decoding->source->setup->machine, identity.pid, identity.tid, aux->ordinal),
    };
    flow_add_event(batch, item, &(struct flow_event){.reason = reason, .quiet = decoding->itrace.hide_lost});
}
