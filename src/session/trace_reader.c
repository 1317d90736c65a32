#include "session/trace_reader.h"

struct error *trace_reader_open(struct trace_reader *reader, const struct session *session,
                                const struct query *query, const char *asker)
{
    *reader = (struct trace_reader){.session = session};
    const char *name = recording_name(session->setup.recording);
    struct query whole = *query;
    whole.itrace =
        query->wants_runs ? (struct itrace){.given = true} : (struct itrace){ITRACE_EVERY_INSTRUCTION};
    whole.itrace.branches = whole.itrace.errors = whole.itrace.every_error = true;
    whole.flowless_itrace.given = whole.wants_trace = whole.wants_stacks = true;
    struct error *error =
        session->source || session->trace_error ? cursor_open(session, &whole, &reader->cursor) : NULL;
    if (error)
        return error;
    reader->decoding = reader->cursor ? cursor_decoding(reader->cursor) : NULL;
    if (decoding_has_flow(reader->decoding))
        return NULL;
    return error_advise(
        error_new(ERROR_USAGE, "%s holds no trace, which %s needs, only samples", name, asker),
        "to get one, use 'perf record -e intel_pt//', '-e cs_etm//' or 'retread capture'");
}

bool trace_reader_next(struct trace_reader *reader)
{
    struct cursor_entry *entry = &reader->entry;
    while (entry->record || entry->first == entry->end) {
        reader->has_ended = !cursor_next(reader->cursor, entry);
        if (reader->has_ended)
            return false;
        reader->record = entry->record;
        if (entry->record)
            return true;
        count_gaps(&reader->gaps, entry);
    }
    reader->batch = &entry->batch->flow;
    reader->item = &reader->batch->items.items[entry->first++];
    return true;
}

struct error *trace_reader_close(struct trace_reader *reader)
{
    struct error *error = NULL;
    if (reader->has_ended) {
        warn_of_gaps(&reader->gaps, reader->session->setup.warnings);
        error = cursor_take_error(reader->cursor);
    }
    vec_free(&reader->gaps);
    cursor_close(reader->cursor);
    return error;
}
