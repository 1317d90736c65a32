/* Linux's Documentation/trace/events.rst, "Event formats". */
#include "resolve/tracepoint_fields.h"

#include "arch/bits.h"
#include "base/dwarf_numbers.h"
#include "perfdata/features.h"

#include <ctype.h>

typedef VEC(struct field_layout) field_layouts;

void tracepoint_fields_free(struct tracepoint_fields *fields)
{
    map_for_each (slot, &fields->by_id)
        vec_free((field_layouts *)slot->value);
    hashmap_free(&fields->by_id);
    tracing_data_free(&fields->data);
    arena_free(&fields->arena);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* DECLARATION is like "char comm[16]" or "__data_loc char[] name", and is cut up. */
static struct field_layout parse_field(char *declaration, const char *numbers)
{
    struct field_layout field = {
        .offset = number_after(numbers, "offset:"),
        .size = number_after(numbers, "size:"),
        .is_relative = strstr(declaration, "__rel_loc "),
    };
    field.is_locator = field.is_relative || strstr(declaration, "__data_loc ");
    char *end = declaration + strlen(declaration), *bracket = strchr(declaration, '[');
    if (bracket && end[-1] == ']')
        *(end = bracket) = '\0';
    char *name = end;
    while (name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    field.name = name;
    const char *letters = strstr(declaration, "char");
    bool is_text =
        letters && letters < name && !strstr(declaration, "unsigned ") && !strchr(declaration, '*');
    bool is_number =
        !bracket && !field.is_locator && field.size && field.size <= 8 && !(field.size & (field.size - 1));
    field.kind = is_number ? (number_after(numbers, "signed:") ? VALUE_SIGNED : VALUE_UNSIGNED)
                 : is_text ? VALUE_STRING
                           : VALUE_BYTES;
    return field;
}

const struct tracepoint_format *tracepoint_format_of(struct tracepoint_fields *fields,
                                                     const struct event *event)
{
    if (event->attr.type != PERF_TYPE_TRACEPOINT)
        return NULL;
    if (!fields->parsed)
        tracing_data_parse(recording_features(fields->recording)->sections[FEATURE_TRACING_DATA],
                           &fields->data);
    fields->parsed = true;
    return tracing_data_find(&fields->data, event->attr.config);
}

static const field_layouts *layouts_of(struct tracepoint_fields *fields, const struct event *event)
{
    field_layouts *layouts = hashmap_get(&fields->by_id, event->attr.config);
    if (layouts)
        return layouts;
    hashmap_put(&fields->by_id, event->attr.config, layouts = arena_zalloc(&fields->arena, sizeof(*layouts)));
    const struct tracepoint_format *format = tracepoint_format_of(fields, event);
    char *rest =
        format ? arena_strndup(&fields->arena, (const char *)format->text.data, format->text.size) : NULL;
    for (char *line;
         (line = strsep(&rest, "\n")) && strncmp(line, "print fmt:", strlen("print fmt:")) != 0;) {
        char *declaration = strstr(line, "field:"), *numbers = declaration ? strchr(declaration, ';') : NULL;
        if (!numbers)
            continue;
        *numbers++ = '\0';
        declaration += strlen("field:");
        const char *whole = arena_strdup(&fields->arena, declaration);
        vec_push(layouts, parse_field(declaration, numbers));
        vec_last(layouts)->declaration = whole;
    }
    return layouts;
}

const struct field_layout *tracepoint_layout(struct tracepoint_fields *fields, const struct event *event,
                                             size_t index)
{
    const field_layouts *layouts =
        event->attr.type == PERF_TYPE_TRACEPOINT ? layouts_of(fields, event) : NULL;
    return layouts && index < layouts->count ? &layouts->items[index] : NULL;
}

bool tracepoint_value(struct tracepoint_fields *fields, const struct sample *sample, size_t index,
                      struct tracepoint_value *value)
{
    const struct field_layout *field = tracepoint_layout(fields, sample->event, index);
    if (!field)
        return false;
    struct reader reader =
        reader_at(sample->raw, field->offset, fields->data.big_endian != HOST_IS_BIG_ENDIAN);
    *value = (struct tracepoint_value){field->name, field->kind};
    if (field->kind <= VALUE_SIGNED) {
        value->number = read_sized(&reader, (unsigned)field->size);
        if (field->kind == VALUE_SIGNED && field->size < 8)
            value->number = sign_extend(value->number, (unsigned)field->size * 8);
        return !reader.failed;
    }
    /* An array without a size takes the rest of the sample. */
    uint64_t size = field->size ? field->size : reader_left(&reader);
    if (field->is_locator) {
        uint32_t locator = read_u32(&reader);
        if (reader.failed)
            return false;
        size = locator >> 16;
        reader =
            reader_at(sample->raw, (locator & 0xffff) + (field->is_relative ? field->offset + 4 : 0), false);
    }
    value->bytes = (struct bytes){read_bytes(&reader, size), (size_t)size};
    if (!reader.failed && size && field->kind == VALUE_STRING)
        value->bytes.size = strnlen((const char *)value->bytes.data, value->bytes.size);
    return !reader.failed;
}
