/* The public functions of cursors and their items. */
#include "library/items.h"
#include "resolve/resolver.h"

#include <limits.h>

enum {
    ALL_KINDS = RETREAD_INSTRUCTION | RETREAD_BRANCH | RETREAD_SAMPLE | RETREAD_GAP,
    QUERY_FLAGS = RETREAD_QUERY_STACKS | RETREAD_QUERY_INTEL_SYNTAX,
    MOST_THREADS = 1024,
};

_Static_assert((int)RETREAD_CALL == BRANCH_FLAG_CALL && (int)RETREAD_TRACE_END == BRANCH_FLAG_TRACE_END &&
                   sizeof(retread_position) == sizeof(struct position),
               "the public forms are the core's");

struct retread_cursor {
    struct filter filter;
    struct item_reader reader;
    struct resolver resolver;
    struct disassembler *disassembler;
    struct text text;
};

static struct error *check_query(const retread_query *query)
{
    uint64_t index = query->slice.opaque[0], count = query->slice.opaque[1];
    if ((index && index >= count) || count > UINT32_MAX)
        return error_new(ERROR_USAGE, "the slice in a retread_query is none that retread_split() has made");
    return error_first(check_bits(query->kinds, ALL_KINDS, "kinds of a retread_query"),
                       check_bits(query->flags, QUERY_FLAGS, "flags of a retread_query"));
}

static struct error *open_cursor(retread_cursor *cursor, retread_session *owner, const retread_query *given)
{
    const struct session *session = owner->core;
    retread_query asked = {0};
    struct error *error = take_sized(&asked, sizeof(asked), given, "retread_query");
    if (error || (error = check_query(&asked)))
        return error;
    const struct trace_setup *setup = &session->setup;
    const struct filter_options filters = {asked.time, asked.cpus, asked.pids, asked.tids, asked.comms};
    if ((error = filter_init(&cursor->filter, &filters, setup->recording)))
        return error;

    /* Every query decodes the trace alike, whatever it wants of it, so that positions mean the same in all.
     */
    const struct query query = {
        .itrace = {.given = !session->trace_error || asked.kinds != RETREAD_SAMPLE,
                   .instructions = true,
                   .period = 1,
                   .branches = true,
                   .pebs = true,
                   .errors = true},
        .flowless_itrace = {ITRACE_EVERY_INSTRUCTION, .errors = true},
        .wants_stacks = asked.flags & RETREAD_QUERY_STACKS,
        .keeps_branch_samples = true,
        .checkpoints = owner->checkpoints,
        .slice = {(uint32_t)asked.slice.opaque[0], (uint32_t)asked.slice.opaque[1]},
        .filter = &cursor->filter,
        .jobs = (unsigned)MIN(asked.threads, MOST_THREADS),
    };
    cursor->reader = (struct item_reader){.session = session, .kinds = asked.kinds ? asked.kinds : ALL_KINDS};
    if ((error = cursor_open(session, &query, &cursor->reader.cursor)))
        return error;
    item_reader_start(&cursor->reader);
    resolver_init(&cursor->resolver, &(struct resolver_options){setup->recording, .max_stack = UINT_MAX});
    cursor->disassembler = disassembler_create(
        asked.flags & RETREAD_QUERY_INTEL_SYNTAX ? SYNTAX_INTEL : SYNTAX_ATT, setup->warnings);
    return NULL;
}

retread_error *retread_cursor_open(retread_session *session, const retread_query *query,
                                   retread_cursor **cursor)
{
    *cursor = xcalloc(1, sizeof(**cursor));
    struct error *error = open_cursor(*cursor, session, query);
    if (error) {
        filter_free(&(*cursor)->filter);
        free(*cursor);
        *cursor = NULL;
    }
    return public_error(error);
}

void retread_cursor_close(retread_cursor *cursor)
{
    if (!cursor)
        return;
    item_reader_free(&cursor->reader);
    cursor_close(cursor->reader.cursor);
    resolver_free(&cursor->resolver);
    disassembler_destroy(cursor->disassembler);
    text_free(&cursor->text);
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
    *count = item_reader_read(reader, items, item_size, capacity);
    if (*count || !reader->ended)
        return NULL;
    struct error *error = reader->error;
    reader->error = NULL;
    return public_error(error);
}

int retread_tell(retread_cursor *cursor, retread_position *position)
{
    struct position own;
    bool more = item_reader_tell(&cursor->reader, &own);
    if (more)
        memcpy(position, &own, sizeof(own));
    return more;
}

retread_error *retread_seek(retread_cursor *cursor, const retread_position *position)
{
    struct position own;
    memcpy(&own, position, sizeof(own));
    struct error *change = recording_change_error(cursor->reader.session->setup.recording);
    if (item_reader_seek(&cursor->reader, &own) || change)
        return public_error(change);
    return public_error(error_advise(error_new(ERROR_USAGE, "%s has nothing at that position",
                                               recording_name(cursor->reader.session->setup.recording)),
                                     "take it from a cursor on the same recording, with the same programs"));
}

static uint8_t cpumode_of(const retread_cursor *cursor, const retread_item *item)
{
    const struct sample *sample = item_secrets(item).sample;
    return sample ? sample->cpumode : machine_cpumode(cursor->reader.session->setup.machine, item->address);
}

void retread_resolve(retread_cursor *cursor, const retread_item *item, uint64_t address, uint64_t flags,
                     retread_place *result)
{
    const struct task *task = item_secrets(item).task;
    struct place place = {address};
    if (task)
        place.mapping =
            mapping_anywhere(cursor->reader.session->setup.machine, task, cpumode_of(cursor, item), address);
    place = place_in_function(place);
    retread_place found = {
        .file = place.mapping ? mapping_name(place.mapping) : NULL,
        .file_offset = place.mapping ? mapping_dso_offset(place.mapping, address) : 0,
        .function = place.symbol ? symbol_name(place.symbol) : NULL,
        .function_offset = place.symbol ? place.offset : 0,
    };
    struct source_line source;
    if ((flags & RETREAD_RESOLVE_SOURCE) && place_source(&place, &source) && source.line) {
        found.source = source.path;
        found.line = source.line;
    }
    give_sized(result, &found, sizeof(found));
}

/* A sample points into the recording, which may have been cut since it was read. */
static bool is_readable(const retread_cursor *cursor)
{
    return !recording_has_changed(cursor->reader.session->setup.recording);
}

size_t retread_stack(retread_cursor *cursor, const retread_item *item, uint64_t *addresses, size_t capacity)
{
    struct item_secrets secrets = item_secrets(item);
    struct resolver *resolver = &cursor->resolver;
    resolver->frames.count = 0;
    if (secrets.sample && is_readable(cursor))
        resolver_collect_frames(resolver, secrets.sample, secrets.task);
    for (size_t i = 0; i < MIN(resolver->frames.count, capacity); i++)
        addresses[i] = resolver->frames.items[i].address;
    if (resolver->frames.count)
        return resolver->frames.count;
    if (capacity)
        addresses[0] = item->address;
    const struct caller *callers = cursor->reader.callers.items;
    for (size_t i = 1, caller = secrets.caller; i < capacity && caller; caller = callers[caller - 1].outer)
        addresses[i++] = callers[caller - 1].address;
    return 1 + (size_t)item->depth;
}

const char *retread_disassemble(retread_cursor *cursor, const retread_item *item)
{
    struct item_secrets secrets = item_secrets(item);
    const struct sample sample = {.ip = item->address,
                                  .cpumode = cpumode_of(cursor, item),
                                  .instruction = {item->code, item->code_size},
                                  .isa = secrets.isa};
    cursor->text.size = 0;
    if (secrets.task)
        add_sample_disassembly(&cursor->text, cursor->disassembler, &sample, secrets.task);
    return cursor->text.size ? text_string(&cursor->text) : NULL;
}

int retread_tracepoint_field(retread_cursor *cursor, const retread_item *item, size_t index,
                             retread_field *field)
{
    static const uint8_t kinds[] = {
        [VALUE_UNSIGNED] = RETREAD_FIELD_UNSIGNED,
        [VALUE_SIGNED] = RETREAD_FIELD_SIGNED,
        [VALUE_STRING] = RETREAD_FIELD_STRING,
        [VALUE_BYTES] = RETREAD_FIELD_BYTES,
    };
    const struct sample *sample = item_secrets(item).sample;
    struct tracepoint_value value;
    if (!sample || !is_readable(cursor) ||
        !tracepoint_value(&cursor->resolver.tracepoints, sample, index, &value))
        return 0;
    const retread_field found = {
        0, value.name, kinds[value.kind], value.number, value.bytes.data, value.bytes.size};
    give_sized(field, &found, sizeof(found));
    return 1;
}
