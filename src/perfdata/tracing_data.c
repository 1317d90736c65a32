#include "perfdata/tracing_data.h"

#include "base/reader.h"
#include "perfdata/bounds.h"

static struct bytes read_sized(struct reader *reader, uint64_t size)
{
    const uint8_t *data = read_bytes(reader, size);
    return (struct bytes){data, data ? (size_t)size : 0};
}

/* Steps over a line that starts with LABEL, and returns the rest of it. */
static struct bytes read_line(struct reader *reader, const char *label)
{
    const uint8_t *start = read_bytes(reader, strlen(label));
    const uint8_t *end = memchr(reader->next, '\n', reader_left(reader));
    if (!start || !end || memcmp(start, label, strlen(label)) != 0)
        return (struct bytes){0};
    struct bytes rest = read_sized(reader, (uint64_t)(end - reader->next));
    read_u8(reader);
    return rest;
}

static void read_formats(struct reader *reader, const char *system, struct tracing_data *data)
{
    for (uint32_t count = read_u32(reader); count && !reader->failed; count--) {
        struct tracepoint_format format = {system, read_sized(reader, read_u64(reader))};
        struct reader text = reader_make(format.text.data, format.text.size, false);
        format.name = read_line(&text, "name: ");
        struct bytes id = read_line(&text, "ID: ");
        for (size_t i = 0; i < id.size; i++)
            format.id = format.id * 10 + (uint8_t)(id.data[i] - '0');
        if (format.name.size && id.size && data->formats.count < MAX_EVENTS)
            vec_push(&data->formats, format);
    }
}

static int compare_formats(const void *left, const void *right)
{
    const struct tracepoint_format *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

bool tracing_data_parse(struct bytes section, struct tracing_data *data)
{
    static const char magic[] = "\027\010Dtracing";
    *data = (struct tracing_data){0};
    struct reader reader = reader_make(section.data, section.size, false);
    const uint8_t *start = read_bytes(&reader, sizeof(magic) - 1);
    if (!start || memcmp(start, magic, sizeof(magic) - 1) != 0)
        return false;
    const char *version = read_string(&reader);
    data->big_endian = read_u8(&reader);
    reader.swap = data->big_endian != HOST_IS_BIG_ENDIAN;
    data->long_size = read_u8(&reader);
    data->page_size = read_u32(&reader);

    read_string(&reader);
    data->header_page = read_sized(&reader, read_u64(&reader));
    read_string(&reader);
    read_bytes(&reader, read_u64(&reader)); /* header_event */
    read_formats(&reader, "ftrace", data);
    for (uint32_t count = read_u32(&reader); count && !reader.failed; count--)
        read_formats(&reader, read_string(&reader), data);
    vec_sort(&data->formats, compare_formats);

    data->kallsyms = read_sized(&reader, read_u32(&reader));
    data->printk_formats = read_sized(&reader, read_u32(&reader));
    if (strcmp(version, "0.5") > 0)
        data->command_lines = read_sized(&reader, read_u64(&reader));
    return !reader.failed;
}

const struct tracepoint_format *tracing_data_find(const struct tracing_data *data, uint64_t id)
{
    if (!data->formats.count)
        return NULL;
    return bsearch(&(struct tracepoint_format){.id = id}, data->formats.items, data->formats.count,
                   sizeof(*data->formats.items), compare_formats);
}

void tracing_data_free(struct tracing_data *data)
{
    vec_free(&data->formats);
}
