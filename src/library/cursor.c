/* The public functions that open, read and move cursors. */
#include "library/cursor.h"

#include "flow/stack_transfer.h"
#include "perfdata/features.h"

#include <limits.h>

enum {
    ALL_KINDS = RETREAD_INSTRUCTION | RETREAD_BRANCH | RETREAD_SAMPLE | RETREAD_GAP,
    QUERY_FLAGS = 2 * RETREAD_QUERY_NO_CALL_CHAINS - 1,
    MOST_THREADS = 1024,
};

_Static_assert((int)RETREAD_CALL == BRANCH_FLAG_CALL && (int)RETREAD_TRACE_END == BRANCH_FLAG_TRACE_END &&
                   sizeof(retread_position) == sizeof(struct position),
               "the public forms are the core's");

static bool needs_script(const retread_query *query)
{
    return query->flags >= RETREAD_QUERY_SCRIPT || query->itrace || query->dsos || query->symbols ||
           query->graph_function || query->switch_on || query->switch_off || query->records;
}

static struct error *check_query(const retread_session *owner, const retread_query *query)
{
    uint64_t index = query->slice.opaque[0], count = query->slice.opaque[1];
    bool is_script = query->flags & RETREAD_QUERY_SCRIPT, once = owner->flags & RETREAD_OPEN_ONCE;
    struct error *error = error_first(check_bits(query->kinds, ALL_KINDS, "kinds of a retread_query"),
                                      check_bits(query->flags, QUERY_FLAGS, "flags of a retread_query"));
    if (error)
        return error;
    if ((index && index >= count) || count > UINT32_MAX)
        return error_new(ERROR_USAGE, "the slice in a retread_query is none that retread_split() has made");
    if (once && owner->core)
        return error_new(ERROR_USAGE, "a session with RETREAD_OPEN_ONCE has only one cursor");
    if (!is_script && (once || needs_script(query)))
        return error_new(ERROR_USAGE, "that retread_query needs the flag RETREAD_QUERY_SCRIPT");
    if (query->span && count)
        return error_new(ERROR_USAGE, "a retread_query cannot have both a slice and a span");
    if (is_script && (count > 1 || query->span))
        return error_advise(
            error_new(ERROR_USAGE, "a slice or a span cannot have the samples that itrace makes"),
            "ask the whole recording for them");
    return NULL;
}

/* Every such query decodes the trace alike, whatever it wants of it, so that positions mean the same in all.
 */
static void make_seekable(const retread_session *owner, const retread_query *asked, struct query *query)
{
    query->itrace = (struct itrace){.given = !owner->core->trace_error || asked->kinds != RETREAD_SAMPLE,
                                    .instructions = true,
                                    .period = 1,
                                    .branches = true,
                                    .pebs = true,
                                    .errors = true};
    query->flowless_itrace = (struct itrace){ITRACE_EVERY_INSTRUCTION, .errors = true};
    query->keeps_branch_samples = true;
    query->only_samples = asked->kinds == RETREAD_SAMPLE && !query->wants_stacks && !asked->span;
    query->checkpoints = owner->checkpoints;
    query->slice = (struct slice){(uint32_t)asked->slice.opaque[0], (uint32_t)asked->slice.opaque[1]};
}

static struct error *plan_script(retread_session *owner, const retread_query *asked, struct query *query)
{
    struct itrace *itrace = &query->itrace;
    struct error *error = asked->itrace ? itrace_parse(asked->itrace, itrace) : NULL;
    if (error)
        return error;
    itrace->given |= itrace->disabled = asked->flags & RETREAD_QUERY_NO_TRACE;
    query->wants_ipc = true;
    query->wants_stacks |= asked->graph_function != NULL;
    query->perf_habits = asked->flags & RETREAD_QUERY_AS_PERF;
    if (features_has(recording_features(owner->input.recording), FEATURE_STAT))
        return stat_counts_error(owner->input.recording);
    if (!owner->core)
        session_start(owner, itrace);
    if (itrace->timeless > owner->core->setup.timeless || itrace->trace_time > owner->core->setup.trace_time)
        return error_new(ERROR_USAGE, "Z and T of itrace must be chosen when the recording is opened");
    return NULL;
}

static void start_resolver(retread_cursor *cursor, const retread_session *owner, const retread_query *asked)
{
    const struct trace_setup *setup = &owner->core->setup;
    unsigned limit = asked->max_stack ? (unsigned)MIN(asked->max_stack, UINT_MAX) : UINT_MAX;
    const struct itrace *itrace = &cursor_query(cursor->reader.cursor)->itrace;
    /* As in perf, asking a trace for call chains overrules that. */
    cursor->hides_call_chains =
        asked->flags & RETREAD_QUERY_NO_CALL_CHAINS && !itrace->callchain && !itrace->add_callchain;
    bool stitches = asked->flags & RETREAD_QUERY_STITCH_LBR;
    resolver_init(&cursor->resolver,
                  &(struct resolver_options){
                      .recording = setup->recording,
                      .max_stack = itrace_max_stack(itrace, limit),
                      .stitch_depth = stitches ? find_stitch_depth(setup->recording, setup->warnings) : 0,
                      .inlines = asked->flags & RETREAD_QUERY_NO_INLINE ? INLINES_NEVER
                                 : asked->flags & RETREAD_QUERY_INLINE  ? INLINES_IN_TRACES_TOO
                                                                        : INLINES_WHEN_UNWINDING,
                      .mangled_names = owner->flags & RETREAD_OPEN_NO_DEMANGLE,
                  });
    cursor->disassembler = disassembler_create(
        asked->flags & RETREAD_QUERY_INTEL_SYNTAX ? SYNTAX_INTEL : SYNTAX_ATT, setup->warnings);
}

static struct error *open_cursor(retread_cursor *cursor, retread_session *owner, const retread_query *given)
{
    cursor->opener = getpid();
    retread_query asked = {0};
    struct error *error = take_sized(&asked, sizeof(asked), given, "retread_query");
    if (error || (error = check_query(owner, &asked)))
        return error;
    const struct filter_options filters = {
        asked.time,
        asked.cpus,
        asked.pids,
        asked.tids,
        asked.comms,
        asked.symbols,
        asked.dsos,
        .graph_functions = asked.graph_function,
        .address_range = asked.addr_range,
        .relative_time = asked.flags & RETREAD_QUERY_RELATIVE_TIME,
        .as_perf = asked.flags & RETREAD_QUERY_AS_PERF,
    };
    if ((error = filter_init(&cursor->filter, &filters, owner->input.recording)))
        return error;

    struct query query = {
        .wants_stacks = asked.flags & RETREAD_QUERY_STACKS,
        .filter = &cursor->filter,
        .jobs = (unsigned)MIN(asked.threads, MOST_THREADS),
    };
    bool is_script = asked.flags & RETREAD_QUERY_SCRIPT;
    if (!is_script)
        make_seekable(owner, &asked, &query);
    else if ((error = plan_script(owner, &asked, &query)))
        return error;
    if (asked.span) {
        if ((error = span_read(&cursor->span, owner->core, (struct bytes){asked.span, asked.span_size})))
            return error;
        query.span = &cursor->span.edges;
        query.checkpoints = cursor->span.checkpoints;
    }
    struct item_reader *reader = &cursor->reader;
    *reader = (struct item_reader){.session = owner->core, .kinds = asked.kinds ? asked.kinds : ALL_KINDS};
    if ((error = cursor_open(owner->core, &query, &reader->cursor)))
        return error;
    start_resolver(cursor, owner, &asked);
    if (is_script)
        return script_reader_create(reader, &asked, &cursor->script);
    item_reader_start(reader);
    struct transfer stacks = span_stacks(&cursor->span);
    if (reader->keeps_stacks && cursor->span.stacks.size)
        thread_stacks_transfer(&reader->stacks, &stacks);
    return NULL;
}

retread_error *retread_cursor_open(retread_session *session, const retread_query *query,
                                   retread_cursor **cursor)
{
    *cursor = xcalloc(1, sizeof(**cursor));
    struct error *error = open_cursor(*cursor, session, query);
    if (error) {
        retread_cursor_close(*cursor);
        *cursor = NULL;
    }
    return public_error(error);
}

retread_error *retread_split_in_time(retread_session *session, size_t most, uint64_t threads,
                                     void (*take)(void *context, const void *span, size_t size),
                                     void *context)
{
    const retread_query query = {sizeof(query), .flags = RETREAD_QUERY_STACKS, .threads = threads};
    retread_cursor *cursor;
    retread_error *error = retread_cursor_open(session, &query, &cursor);
    if (!cursor)
        return error;
    spans_find(session->core, cursor->reader.cursor, MAX(most, 1), take, context);
    retread_cursor_close(cursor);
    return public_error(recording_change_error(session->input.recording));
}

int retread_prefers_spans(const retread_cursor *cursor)
{
    const struct decoding *decoding = cursor_decoding(cursor->reader.cursor);
    return decoding_has_flow(decoding) && decoding->chunk_size &&
           (decoding->true_stacks || decoding->remembers);
}

retread_error *retread_check_itrace(const char *letters)
{
    return public_error(itrace_parse(letters, &(struct itrace){0}));
}

void retread_cursor_close(retread_cursor *cursor)
{
    if (!cursor || cursor->opener != getpid())
        return;
    script_reader_destroy(cursor->script);
    item_reader_free(&cursor->reader);
    if (cursor->reader.cursor) {
        resolver_free(&cursor->resolver);
        disassembler_destroy(cursor->disassembler);
    }
    cursor_close(cursor->reader.cursor);
    span_free(&cursor->span);
    text_free(&cursor->text);
    vec_free(&cursor->frames);
    filter_free(&cursor->filter);
    free(cursor);
}

retread_error *retread_read(retread_cursor *cursor, retread_item *items, size_t item_size, size_t capacity,
                            size_t *count)
{
    struct item_reader *reader = &cursor->reader;
    *count = 0;
    if (item_size < sizeof(*items))
        return public_error(error_advise(error_new(ERROR_USAGE, "an item cannot have %zu bytes", item_size),
                                         "give retread_read() sizeof(retread_item)"));
    *count = cursor->script ? script_reader_read(cursor->script, items, item_size, capacity)
                            : item_reader_read(reader, items, item_size, capacity);
    if (*count || !reader->ended)
        return NULL;
    struct error *error = reader->error;
    reader->error = NULL;
    return public_error(error);
}

int retread_would_wait(retread_cursor *cursor)
{
    return cursor->script && script_reader_would_wait(cursor->script);
}

int retread_tell(retread_cursor *cursor, retread_position *position)
{
    struct position own;
    bool more = !cursor->script && item_reader_tell(&cursor->reader, &own);
    if (more)
        memcpy(position, &own, sizeof(own));
    return more;
}

retread_error *retread_seek(retread_cursor *cursor, const retread_position *position)
{
    if (cursor->script)
        return public_error(error_new(ERROR_USAGE, "a query with RETREAD_QUERY_SCRIPT has no positions"));
    if (cursor->span.checkpoints)
        return public_error(error_new(ERROR_USAGE, "a query with a span cannot seek"));
    struct position own;
    memcpy(&own, position, sizeof(own));
    struct error *change = recording_change_error(cursor->reader.session->setup.recording);
    if (item_reader_seek(&cursor->reader, &own) || change)
        return public_error(change);
    return public_error(error_advise(error_new(ERROR_USAGE, "%s has nothing at that position",
                                               recording_name(cursor->reader.session->setup.recording)),
                                     "take it from a cursor on the same recording, with the same programs"));
}
