/* -D: the bytes of each record, and what they mean. */
#include "flow/source.h"
#include "perfdata/amendment.h"
#include "script/records/parts.h"

#include <inttypes.h>

enum {
    ROW_SIZE = 16,
    PIPE_HEADER_SIZE = 16, /* perf leaves it out of offsets */
};

static void add_raw_bytes(struct text *out, struct bytes bytes)
{
    text_printf(out, ".\n. ... raw event: size %zu bytes\n", bytes.size);
    for (size_t start = 0; start < bytes.size; start += ROW_SIZE) {
        struct bytes row = {bytes.data + start, MIN(bytes.size - start, ROW_SIZE)};
        text_add_string(out, ".  ");
        text_add_zero_padded_hex(out, start, 4);
        text_add_string(out, ": ");
        add_hex_bytes(out, row, ROW_SIZE);
        text_fill(out, ' ', 2 + ROW_SIZE);
        char *letters = out->data + out->size - ROW_SIZE;
        for (size_t i = 0; i < row.size; i++)
            letters[i] = (char)(row.data[i] >= ' ' && row.data[i] <= '~' ? row.data[i] : '.');
        text_add_char(out, '\n');
    }
    text_add_char(out, '\n');
}

/* The columns are there if any event has them; in pipe mode, any that was announced before. */
static void add_cpu_and_time(struct text *out, const struct recording *recording, const struct record *record,
                             const struct sample *identity)
{
    size_t count = recording_event_count(recording);
    while (count && recording_features(recording)->pipe &&
           recording_event(recording, count - 1)->offset >= record->offset)
        count--;
    bool sample = record->type == PERF_RECORD_SAMPLE || record->type == RECORD_EMPTY_SAMPLE;
    if (!sample && (!count || !recording_event(recording, 0)->attr.sample_id_all)) {
        text_add_string(out, "-1 -1 ");
        return;
    }
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= recording_event(recording, i)->attr.sample_type;
    if (any & PERF_SAMPLE_CPU)
        text_printf(out, "%u ", record->event ? (uint32_t)identity->cpu : 0);
    if (any & PERF_SAMPLE_TIME)
        text_printf(out, "%" PRIu64 " ",
                    !record->event || record->event->attr.sample_type & PERF_SAMPLE_TIME ? identity->time
                                                                                         : UINT64_MAX);
}

static void add_cpu_mask(struct range_list *list, struct reader *body)
{
    uint16_t count = read_u16(body);
    bool wide = read_u16(body) == sizeof(uint64_t);
    read_bytes(body, wide ? 4 : 0);
    for (int64_t i = 0, bits = wide ? 64 : 32; i < count && !body->failed; i++)
        for (uint64_t word = wide ? read_u64(body) : read_u32(body); word; word &= word - 1)
            range_list_add(list, i * bits + __builtin_ctzll(word));
}

static void add_cpu_map(struct text *out, struct reader body)
{
    struct range_list list = {out};
    uint16_t kind = read_u16(&body);
    if (kind == CPU_MAP_MASK) {
        add_cpu_mask(&list, &body);
    } else if (kind == CPU_MAP_RANGE) {
        if (read_u8(&body))
            range_list_add(&list, -1);
        read_u8(&body);
        range_list_add(&list, read_u16(&body));
        list.last = read_u16(&body);
    } else {
        for (uint16_t count = read_u16(&body); count && reader_left(&body); count--)
            range_list_add(&list, (int16_t)read_u16(&body));
    }
    range_list_end(&list);
    text_add_char(out, '\n');
}

static void add_thread_map(struct text *out, struct reader body)
{
    uint64_t count = read_u64(&body);
    text_printf(out, " nr: %" PRIu64 " thread%s: ", count, count > 1 ? "s" : "");
    for (uint64_t i = 0; i < count && reader_left(&body); i++) {
        text_printf(out, "%s%d", i ? ", " : "", (int32_t)read_u64(&body));
        read_bytes(&body, 16); /* its name */
    }
    text_add_char(out, '\n');
}

static void add_event_update(struct text *out, struct reader body)
{
    uint64_t kind = read_u64(&body);
    text_printf(out, "\n... id:    %" PRIu64 "\n... ", read_u64(&body));
    if (kind == EVENT_UPDATE_UNIT || kind == EVENT_UPDATE_NAME) {
        add_name_between(out, kind == EVENT_UPDATE_UNIT ? "unit:  " : "name:  ", read_string(&body), "\n");
    } else if (kind == EVENT_UPDATE_SCALE) {
        union {
            uint64_t bits;
            double value;
        } scale = {read_u64(&body)};
        text_printf(out, "scale: %f\n", scale.value);
    } else if (kind == EVENT_UPDATE_CPUS) {
        add_cpu_map(out, body);
    } else {
        text_add_string(out, "unknown type\n");
    }
}

static void add_id_index(struct text *out, const struct record *record)
{
    struct id_index_record index = record_id_index(record);
    text_printf(out, " nr: %zu\n", index.count);
    for (size_t i = 0; i < index.count; i++) {
        const struct id_index_entry *entry = &index.entries[i];
        text_printf(out, " ... id: %" PRIu64 "  idx: %" PRIu64 "  cpu: %" PRId64 "  tid: %" PRId64, entry->id,
                    entry->index, entry->cpu, entry->tid);
        if (index.guests)
            text_printf(out, "  machine_pid: %" PRId64 "  vcpu: %" PRIu64, (int64_t)index.guests[2 * i],
                        index.guests[2 * i + 1]);
        text_add_char(out, '\n');
    }
}

static void add_time_conv(struct text *out, const struct record *record)
{
    struct time_conv_record time = record_time_conv(record);
    /* The spelling is perf's. */
    text_printf(out,
                "\n... Time Shift      %" PRIu64 "\n... Time Muliplier  %" PRIu64
                "\n... Time Zero       %" PRIu64 "\n",
                time.shift, time.multiplier, time.zero);
    if (time.extended)
        text_printf(out,
                    "... Time Cycles     %" PRIu64 "\n... Time Mask       %#" PRIx64
                    "\n... Cap Time Zero   %d\n... Cap Time Short  %d\n",
                    time.cycles, time.mask, time.has_zero, time.is_short);
    text_add_string(out, ": unhandled!\n");
}

static void add_read(struct text *out, const struct record *record)
{
    static const char *const labels[] = {"time enabled", "time running", "id", NULL,
                                         "lost"}; /* by PERF_FORMAT_* */
    struct reader body = record_body(record);
    text_printf(out, ": %d", (int32_t)read_u32(&body));
    text_printf(out, " %d", (int32_t)read_u32(&body));
    add_name_between(out, " ", record->event->name, " ");
    text_printf(out, "%" PRIu64 "\n", read_u64(&body));
    for (size_t bit = 0; bit < ARRAY_SIZE(labels); bit++)
        if (labels[bit] && record->event->attr.read_format >> bit & 1)
            text_printf(out, "... %-12s : %" PRIu64 "\n", labels[bit], read_u64(&body));
    text_add_string(out, ": unhandled!\n");
}

static void add_lost(struct text *out, const struct record *record, const struct sample *identity)
{
    struct lost_record lost = record_lost(record);
    if (record->type == PERF_RECORD_LOST) {
        text_printf(out, ": id:%" PRIu64 ": lost:%" PRIu64 "\n", lost.id, lost.count);
        return;
    }
    bool has_id = record->event->attr.sample_id_all &&
                  record->event->attr.sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER);
    text_printf(out, ": id:%" PRIu64 ": lost samples :%" PRIu64 "%s\n", has_id ? identity->id : UINT64_MAX,
                lost.count, record->misc & MISC_LOST_SAMPLES_BY_BPF ? " (BPF)" : "");
}

static void add_trace(struct text *out, const struct record *record, const struct trace_source *source)
{
    if (record->type == PERF_RECORD_AUXTRACE_INFO) {
        text_printf(out, " type: %u\n", record_auxtrace_info(record).type);
    } else {
        struct auxtrace_record trace = record_auxtrace(record);
        text_printf(
            out, " size: %#" PRIx64 "  offset: %#" PRIx64 "  ref: %#" PRIx64 "  idx: %u  tid: %d  cpu: %d\n",
            trace.size, trace.offset, trace.reference, trace.index, trace.tid, trace.cpu);
    }
    if (source && source->ops->dump)
        source->ops->dump(source, record, out);
}

/* Where perf adds nothing it does not end the line either; the next record starts with a newline. */
static void add_meaning(struct text *out, const struct record *record, const struct sample *identity,
                        const struct task *task)
{
    switch (record->type) {
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        add_lost(out, record, identity);
        break;
    case PERF_RECORD_READ:
        add_read(out, record);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        add_deferred_chain_dump(out, record, identity);
        break;
    case PERF_RECORD_BPF_EVENT:
        break;
    case PERF_RECORD_ID_INDEX:
        add_id_index(out, record);
        break;
    case PERF_RECORD_THREAD_MAP:
        add_thread_map(out, record_body(record));
        break;
    case PERF_RECORD_CPU_MAP:
        text_add_string(out, ": ");
        add_cpu_map(out, record_body(record));
        break;
    case PERF_RECORD_EVENT_UPDATE:
        add_event_update(out, record_body(record));
        break;
    case PERF_RECORD_TIME_CONV:
        add_time_conv(out, record);
        break;
    case PERF_RECORD_FINISHED_INIT:
    case PERF_RECORD_SCHEDSTAT_CPU:
    case PERF_RECORD_SCHEDSTAT_DOMAIN:
        text_add_string(out, ": unhandled!\n");
        break;
    case PERF_RECORD_FINISHED_ROUND:
        text_add_char(out, '\n');
        break;
    default:
        add_record_details(out, record, task);
    }
}

void dump_start_text(const struct recording *recording, struct text *out)
{
    if (!recording_features(recording)->pipe && !recording_event(recording, 0)->attr.sample_id_all)
        text_add_string(out, "WARNING: No sample_id_all support, falling back to unordered processing\n");
}

void dump_record_text(const struct recording *recording, const struct trace_source *source,
                      const struct record *record, const struct task *task, struct text *out)
{
    struct sample identity;
    if (record->counter.repeat || !sample_parse_identity(record, &identity))
        return;
    bool pipe = recording_features(recording)->pipe;
    uint64_t offset = record->offset - (pipe ? PIPE_HEADER_SIZE : 0);
    uint32_t type = record->type == RECORD_EMPTY_SAMPLE ? PERF_RECORD_SAMPLE : record->type;
    struct bytes bytes = record_written_bytes(record);
    text_printf(out, "\n%#" PRIx64, offset);
    add_name_between(out, "@", pipe ? "pipe" : record->file, " ");
    text_printf(out, "[%#zx]: event: %u\n", bytes.size, type);
    add_raw_bytes(out, bytes);
    add_cpu_and_time(out, recording, record, &identity);
    text_printf(out, "%#" PRIx64 " [%#zx]: PERF_RECORD_%s", offset, bytes.size, record_type_name(type));

    if (type == PERF_RECORD_SAMPLE)
        add_sample_dump(out, recording, record);
    else if (type == PERF_RECORD_AUXTRACE_INFO || type == PERF_RECORD_AUXTRACE)
        add_trace(out, record, source);
    else
        add_meaning(out, record, &identity, task);
}
