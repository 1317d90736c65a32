#include "profile/edge_count.h"

#include "perfdata/capture_note.h"
#include "profile/range_counter.h"
#include "profile/stack_counter.h"
#include "session/gap_counts.h"

#include <inttypes.h>

void edge_count_configure(struct query *query)
{
    /* With runs wanted, the only branch events are those that no step stands for. */
    query->itrace = (struct itrace){
        .given = true,
        .disabled = query->itrace.disabled,
        .branches = true,
        .errors = true,
        .every_error = true,
    };
    query->wants_runs = true;
    query->only_counts = !query->filter->times.count;
}

bool event_has_whole_branch_stack(const struct event *event)
{
    uint64_t kinds = event->attr.branch_sample_type;
    return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) && !(kinds & PERF_SAMPLE_BRANCH_CALL_STACK) &&
           (!kinds || (kinds & PERF_SAMPLE_BRANCH_ANY));
}

static void warn_of_lower_bound(const struct session *session, const gap_counts *gaps, const char *loss)
{
    const struct trace_setup *setup = &session->setup;
    const char *name = recording_name(setup->recording), *advice = "code with a count of zero may have run";
    uint64_t count = 0;
    vec_for_each (gap, gaps)
        count += gap->reason->kind == GAP_BROKEN_PTWRITE ? 0 : gap->count;
    warn_of_gaps(gaps, setup->warnings);
    if (count)
        warnings_add(setup->warnings, WARNING_LOST_DATA, advice,
                     "%s: the counts are a lower bound, as the trace has %" PRIu64 " gap%s", name, count,
                     count == 1 ? "" : "s");
    else if (loss)
        warnings_add(setup->warnings, WARNING_LOST_DATA, advice, "%s: the counts are a lower bound, as %s",
                     name, loss);
}

/* What RECORD shows to be missing from the trace, or NULL. */
static const char *loss_in(const struct record *record)
{
    struct capture_note note;
    if (record_capture_note(record, &note) && note.kind == NOTE_CALLERS && reader_left(&note.words))
        return "the capture begins in the middle of a run";
    return record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES
               ? "the kernel lost records"
               : NULL;
}

static void count_trace(struct edge_profile *profile, const struct session *session, struct cursor *cursor)
{
    struct range_counter *counter = range_counter_create(profile, &session->setup);
    gap_counts gaps = {0};
    const char *loss = session->source->windowed ? "it holds only snapshots of the trace" : NULL;
    for (struct cursor_entry entry; cursor_next(cursor, &entry);) {
        if (entry.record) {
            loss = loss ? loss : loss_in(entry.record);
        } else {
            count_gaps(&gaps, &entry);
            range_counter_add(counter, &entry.batch->flow, entry.first, entry.end);
        }
    }
    range_counter_finish(counter);
    warn_of_lower_bound(session, &gaps, loss);
    vec_free(&gaps);
}

static struct error *count_samples(struct edge_profile *profile, const struct session *session,
                                   struct cursor *cursor)
{
    struct stack_counter *counter = stack_counter_create(profile, &session->setup);
    const struct filter *filter = profile->filter;
    struct error *error = NULL;
    for (struct cursor_entry entry; cursor_next(cursor, &entry);) {
        const struct record *record = entry.record;
        struct sample sample;
        if (!record || record->type != PERF_RECORD_SAMPLE || !event_has_whole_branch_stack(record->event))
            continue;
        if (!sample_parse(record, &sample)) {
            error = error ? error : record_left_out(record);
            continue;
        }
        const struct task *task = session_record_task(session, record);
        if (filter_passes_time(filter, sample.time) && filter_passes_cpu(filter, sample.cpu) &&
            filter_passes_task(filter, task))
            stack_counter_add(counter, &sample, task);
    }
    stack_counter_finish(counter);
    return error;
}

struct error *edge_count_recording(struct edge_profile *profile, const struct session *session,
                                   struct cursor *cursor)
{
    edge_profile_next_recording(profile);
    struct error *error = NULL;
    if (decoding_has_flow(cursor_decoding(cursor)))
        count_trace(profile, session, cursor);
    else
        error = count_samples(profile, session, cursor);
    /* A file that was asked for by name is wanted even if it did not run. */
    for (size_t i = 0; profile->filter->dsos && i < image_store_count(session->setup.images); i++)
        edge_profile_file(profile, image_store_at(session->setup.images, i));
    return error_first(cursor_take_error(cursor), error);
}
