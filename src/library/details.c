/* The public functions that give the rest of a sample, and what its event is. */
#include "library/cursor.h"
#include "perfdata/features.h"
#include "resolve/words.h"

_Static_assert(sizeof(retread_branch) == sizeof(struct branch_entry), "the public form is the core's");

/* What perf takes a recorded sample's source to be if it tells of none. */
#define NO_DATA_SOURCE                                                                                       \
    (PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |               \
     PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA))

static bool is_recorded(const retread_cursor *cursor, const struct event *event)
{
    return event->index < recording_event_count(cursor->reader.session->setup.recording);
}

static const struct sample *sample_of(const retread_cursor *cursor, const retread_item *item)
{
    return cursor_is_readable(cursor) ? item_secrets(item).sample : NULL;
}

static uint64_t data_source_of(const retread_cursor *cursor, const struct sample *sample)
{
    const struct event *event = sample->event;
    bool is_untold = event && is_recorded(cursor, event) && !(event->attr.sample_type & PERF_SAMPLE_DATA_SRC);
    return is_untold ? NO_DATA_SOURCE : sample->data_src;
}

int retread_item_details(retread_cursor *cursor, const retread_item *item, retread_details *details)
{
    const struct sample *sample = sample_of(cursor, item);
    if (!sample)
        return 0;
    const retread_details found = {
        .event = sample->event ? sample->event->index : 0,
        .thread = (uintptr_t)item_secrets(item).task,
        .misc = sample->misc,
        .cpumode = sample->cpumode,
        .id = sample->id,
        .stream_id = sample->stream_id,
        .weight = sample->weight,
        .instruction_latency = sample->instruction_latency,
        .data_source = data_source_of(cursor, sample),
        .transaction = sample->transaction,
        .physical_address = sample->phys_addr,
        .instructions = sample->instruction_count,
        .cycles = sample->cycle_count,
        .epoch = sample->epoch,
        .raw = sample->raw.data,
        .raw_size = sample->raw.size,
        .counters = sample->read_values.data,
        .counters_size = sample->read_values.size,
        .branches = (const retread_branch *)sample->branches,
        .branch_count = sample->branch_count,
    };
    give_sized(details, &found, sizeof(found));
    return 1;
}

static bool add_registers(retread_cursor *cursor, const struct sample_registers *registers)
{
    const char *arch = recording_features(cursor->reader.session->setup.recording)->arch;
    add_register_values(&cursor->text, arch ? arch_find(arch) : arch_host(), registers);
    return registers->values;
}

static bool add_sample_words(retread_cursor *cursor, const struct sample *sample, uint64_t which)
{
    switch (which) {
    case RETREAD_WORDS_DATA_SOURCE:
        add_data_source_words(&cursor->text, data_source_of(cursor, sample));
        cursor->text.size = MIN(cursor->text.size, DATA_SOURCE_MAX_WIDTH);
        return true;
    case RETREAD_WORDS_INTERRUPT_REGISTERS:
        return add_registers(cursor, &sample->interrupt_registers);
    case RETREAD_WORDS_USER_REGISTERS:
        return add_registers(cursor, &sample->user_registers);
    default:
        return false;
    }
}

const char *retread_item_words(retread_cursor *cursor, const retread_item *item, uint64_t which)
{
    const struct sample *sample = sample_of(cursor, item);
    cursor->text.size = 0;
    if (item->kind == RETREAD_RECORD)
        return NULL;
    if (which == RETREAD_WORDS_FLAGS)
        add_flag_words(&cursor->text, item->flags);
    else if (which == RETREAD_WORDS_FLAG_LETTERS)
        add_flag_letters(&cursor->text, item->flags);
    else if (!sample || !add_sample_words(cursor, sample, which))
        return NULL;
    return text_string(&cursor->text);
}

static const uint8_t field_kinds[] = {
    [VALUE_UNSIGNED] = RETREAD_FIELD_UNSIGNED,
    [VALUE_SIGNED] = RETREAD_FIELD_SIGNED,
    [VALUE_STRING] = RETREAD_FIELD_STRING,
    [VALUE_BYTES] = RETREAD_FIELD_BYTES,
};

int retread_tracepoint_field(retread_cursor *cursor, const retread_item *item, size_t index,
                             retread_field *field)
{
    const struct sample *sample = item->kind == RETREAD_SAMPLE ? sample_of(cursor, item) : NULL;
    struct tracepoint_value value;
    if (!sample || !tracepoint_value(&cursor->resolver.tracepoints, sample, index, &value))
        return 0;
    const retread_field found = {
        0, value.name, field_kinds[value.kind], value.number, value.bytes.data, value.bytes.size};
    give_sized(field, &found, sizeof(found));
    return 1;
}

int retread_event_at(retread_cursor *cursor, size_t index, retread_event *result)
{
    const struct event *event = cursor_event(cursor->reader.cursor, index);
    if (!event)
        return 0;
    const struct tracepoint_format *format = tracepoint_format_of(&cursor->resolver.tracepoints, event);
    bool has_target = (event->attr.sample_type & PERF_SAMPLE_ADDR) && event_addr_is_code(event);
    const retread_event found = {
        .name = event->name,
        .flags = (is_recorded(cursor, event) ? 0U : RETREAD_EVENT_FROM_TRACE) |
                 (has_target ? RETREAD_EVENT_TARGET_IS_CODE : 0U) |
                 (event->swapped ? RETREAD_EVENT_SWAPPED : 0U),
        .attr = &event->attr,
        .attr_size = sizeof(event->attr),
        .system = format ? format->system : NULL,
        .format = format ? (const char *)format->text.data : NULL,
        .format_size = format ? format->text.size : 0,
    };
    give_sized(result, &found, sizeof(found));
    return 1;
}

int retread_event_field(retread_cursor *cursor, size_t event, size_t index, retread_field_layout *layout)
{
    const struct event *own = cursor_event(cursor->reader.cursor, event);
    const struct field_layout *field =
        own ? tracepoint_layout(&cursor->resolver.tracepoints, own, index) : NULL;
    if (!field)
        return 0;
    const retread_field_layout found = {
        0, field->name, field->declaration, field_kinds[field->kind], field->offset, field->size};
    give_sized(layout, &found, sizeof(found));
    return 1;
}
