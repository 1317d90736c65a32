/* A table as a stream of Arrow's record batches. */
#include "base/json.h"
#include "library/table/batch_maker.h"
#include "library/table/filler.h"
#include "library/table/pace.h"

#include <errno.h>

static const char *const table_names[TABLE_KINDS] = {"samples",  "instructions", "blocks",
                                                     "branches", "calls",        "gaps"};

struct table_stream {
    enum table_kind kind;
    column_choice columns;
    retread_cursor *cursor;
    struct row_source *source;
    struct batch_maker *maker;
    struct pace *pace;
    int failure; /* an errno, or 0 */
    char *message;
};

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    const struct table_stream *table = stream->private_data;
    arrow_schema_init(schema, "+s", "", table->columns.count);
    for (size_t i = 0; i < table->columns.count; i++)
        describe_column(table->columns.items[i], schema->children[i]);
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct table_stream *table = stream->private_data;
    pace_wait(table->pace);
    if (batch_maker_next(table->maker, batch)) {
        pace_watch(table->pace, batch);
        return 0;
    }
    struct error *error = row_source_take_error(table->source);
    if (error) {
        table->failure = error->kind == ERROR_SYSTEM        ? EIO
                         : error->kind == ERROR_UNSUPPORTED ? ENOSYS
                                                            : EINVAL;
        struct text message = {0};
        char *text = error_text(error);
        text_add_valid_utf8(&message, text);
        table->message = text_take(&message);
        free(text);
        error_free(error);
    }
    return table->failure;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((const struct table_stream *)stream->private_data)->message;
}

static void destroy(struct table_stream *table)
{
    batch_maker_destroy(table->maker);
    vec_free(&table->columns);
    if (table->source)
        row_source_destroy(table->source);
    retread_cursor_close(table->cursor);
    pace_release(table->pace);
    free(table->message);
    free(table);
}

static void release(struct ArrowArrayStream *stream)
{
    struct table_stream *table = stream->private_data;
    if (table->cursor->opener == getpid())
        destroy(table);
    stream->release = NULL;
}

static struct error *choose_table(struct table_stream *table, const char *name)
{
    for (table->kind = 0; name && table->kind < TABLE_KINDS; table->kind++)
        if (strcmp(table_names[table->kind], name) == 0)
            return NULL;
    return error_advise(error_new(ERROR_USAGE, "there is no table '%s'", name ? name : ""),
                        "choose samples, instructions, blocks, branches, calls or gaps");
}

static struct error *add_column(struct table_stream *table, const char *name)
{
    vec_for_each (column, &table->columns)
        if (strcmp((*column)->name, name) == 0)
            return error_new(ERROR_USAGE, "the column '%s' is asked for twice", name);
    CLEANUP(text_free) struct text known = {0};
    for (const struct column_spec *spec = column_specs; spec->name; spec++) {
        if (!((spec->usual | spec->optional) >> table->kind & 1))
            continue;
        if (strcmp(spec->name, name) == 0) {
            vec_push(&table->columns, spec);
            return NULL;
        }
        text_printf(&known, "%s%s", known.size ? ", " : "", spec->name);
    }
    return error_advise(
        error_new(ERROR_USAGE, "the table %s has no column '%s'", table_names[table->kind], name),
        "it has %s", text_string(&known));
}

static struct error *choose_columns(struct table_stream *table, const char *columns)
{
    for (const struct column_spec *spec = column_specs; spec->name && !columns; spec++)
        if (spec->usual >> table->kind & 1)
            vec_push(&table->columns, spec);
    struct error *error = NULL;
    char *copy = columns ? xstrdup(columns) : NULL;
    for (char *rest = copy, *name; !error && (name = strsep(&rest, ","));)
        error = add_column(table, name);
    free(copy);
    return error;
}

static struct error *plan_query(const struct table_stream *table, const retread_query *given,
                                retread_query *query)
{
    struct error *error = take_sized(query, sizeof(*query), given, "retread_query");
    if (error)
        return error;
    if (table_needs_flow(table->kind) && (query->flags & RETREAD_QUERY_SCRIPT))
        return error_new(ERROR_USAGE, "itrace makes samples, and has no use in the table %s",
                         table_names[table->kind]);
    query->size = sizeof(*query);
    query->records = 0;
    query->kinds = table->kind == TABLE_SAMPLES ? RETREAD_SAMPLE
                   : table->kind == TABLE_GAPS  ? RETREAD_GAP
                                                : RETREAD_INSTRUCTION;
    query->flags &= ~(uint64_t)RETREAD_QUERY_STACKS;
    bool keeps_stacks = table->kind == TABLE_CALLS;
    vec_for_each (column, &table->columns)
        keeps_stacks |= (*column)->needs_stacks;
    query->flags |= keeps_stacks ? RETREAD_QUERY_STACKS : 0;
    return NULL;
}

static retread_error *open_table(struct table_stream *table, retread_session *session, const char *name,
                                 const char *columns, const retread_query *given)
{
    retread_query query = {0};
    struct error *error = choose_table(table, name);
    if (error || (error = choose_columns(table, columns)) || (error = plan_query(table, given, &query)))
        return public_error(error);
    retread_error *refusal = retread_cursor_open(session, &query, &table->cursor);
    if (refusal)
        return refusal;
    if (table_needs_flow(table->kind) && !decoding_has_flow(cursor_decoding(table->cursor->reader.cursor)))
        return public_error(error_advise(error_new(ERROR_USAGE, "%s holds no trace, which the table %s needs",
                                                   recording_name(session->input.recording), name),
                                         "read the table samples, or get a trace with 'perf record -e "
                                         "intel_pt//', '-e cs_etm//' or 'retread capture'"));
    table->source = row_source_create(table->kind, table->cursor);
    enum disasm_syntax syntax = query.flags & RETREAD_QUERY_INTEL_SYNTAX ? SYNTAX_INTEL : SYNTAX_ATT;
    table->maker = batch_maker_create(
        &(struct batch_setup){table->kind, &table->columns, table->cursor, table->source, syntax});
    return NULL;
}

retread_error *retread_table_open(retread_session *session, const char *name, const char *columns,
                                  const retread_query *query, struct ArrowArrayStream *stream)
{
    struct table_stream *table = xcalloc(1, sizeof(*table));
    table->pace = pace_create();
    retread_error *error = open_table(table, session, name, columns, query);
    *stream = (struct ArrowArrayStream){0};
    if (error)
        destroy(table);
    else
        *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, table};
    return error;
}
