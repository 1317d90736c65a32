#include "perfdata/layout.h"

#include "base/reader.h"
#include "perfdata/records.h"

/*
 * After the header, a digit is a number of that many bytes and '.' is four bytes that are not a number. At
 * the end, 's' is a terminated string and '*' is any number of words.
 */
static const struct {
    const char *name, *fields;
} types[PERF_RECORD_USER_TYPE_END] = {
#define TYPE(name, fields) [PERF_RECORD_##name] = {#name, fields}
    TYPE(MMAP, "44888s"),
    TYPE(LOST, "88"),
    TYPE(COMM, "44s"),
    TYPE(EXIT, "44448"),
    TYPE(THROTTLE, "888"),
    TYPE(UNTHROTTLE, "888"),
    TYPE(FORK, "44448"),
    TYPE(READ, "448*"),
    TYPE(SAMPLE, ""),
    TYPE(MMAP2, "44888448844s"),
    TYPE(AUX, "888"),
    TYPE(ITRACE_START, "44"),
    TYPE(LOST_SAMPLES, "8"),
    TYPE(SWITCH, ""),
    TYPE(SWITCH_CPU_WIDE, "44"),
    TYPE(NAMESPACES, "448*"),
    TYPE(KSYMBOL, "8422s"),
    TYPE(BPF_EVENT, "224.."),
    TYPE(CGROUP, "8s"),
    TYPE(TEXT_POKE, "822"),
    TYPE(AUX_OUTPUT_HW_ID, "8"),
    [RECORD_CALLCHAIN_DEFERRED] = {"CALLCHAIN_DEFERRED", "88*"},
    [PERF_RECORD_HEADER_ATTR] = {"ATTR", "................"},
    [PERF_RECORD_HEADER_EVENT_TYPE] = {"EVENT_TYPE", "8"},
    [PERF_RECORD_HEADER_TRACING_DATA] = {"TRACING_DATA", "4"},
    [PERF_RECORD_HEADER_BUILD_ID] = {"BUILD_ID", "4......s"},
    TYPE(FINISHED_ROUND, ""),
    TYPE(ID_INDEX, "8*"),
    TYPE(AUXTRACE_INFO, "44*"),
    TYPE(AUXTRACE, "8884444"),
    TYPE(AUXTRACE_ERROR, "4444448"),
    TYPE(THREAD_MAP, "8"),
    TYPE(CPU_MAP, "22"),
    TYPE(STAT_CONFIG, "8*"),
    TYPE(STAT, "844888"),
    TYPE(STAT_ROUND, "88"),
    TYPE(EVENT_UPDATE, "88"),
    TYPE(TIME_CONV, "888"),
    [PERF_RECORD_HEADER_FEATURE] = {"FEATURE", "8"},
    TYPE(FINISHED_INIT, ""),
    TYPE(BPF_METADATA, ""),
    TYPE(SCHEDSTAT_CPU, "8422"),
    TYPE(SCHEDSTAT_DOMAIN, "8422"),
#undef TYPE
};

bool layout_is_known(uint32_t type)
{
    return type < ARRAY_SIZE(types) && types[type].name;
}

const char *layout_fields(uint32_t type)
{
    return types[type].fields;
}

const char *record_type_name(uint32_t type)
{
    if (type == RECORD_EMPTY_SAMPLE)
        type = PERF_RECORD_SAMPLE;
    return layout_is_known(type) ? types[type].name : "UNKNOWN";
}

struct read_layout layout_of_read(uint64_t read_format)
{
    size_t times =
        fields_size(read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool group = read_format & PERF_FORMAT_GROUP;
    /* A group has its count and times first; a lone value has its times between itself and its ID. */
    size_t after_value = sizeof(uint64_t) + (group ? 0 : times);
    return (struct read_layout){
        .first = group ? sizeof(uint64_t) + times : 0,
        .id = read_format & PERF_FORMAT_ID ? after_value : 0,
        .stride = after_value + fields_size(read_format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)),
    };
}

size_t layout_identity_end(const struct record *record, const struct event *event, bool swap)
{
    /* With several events open, many kernels overstate the size of these three by whole identities. */
    struct reader reader = reader_make(record->bytes.data, record->bytes.size, swap);
    if (record->type == PERF_RECORD_KSYMBOL) {
        read_bytes(&reader, 24);
        read_string(&reader);
    } else if (record->type == PERF_RECORD_BPF_EVENT) {
        read_bytes(&reader, 24);
    } else if (record->type == PERF_RECORD_TEXT_POKE) {
        read_bytes(&reader, 16);
        size_t old_size = read_u16(&reader);
        read_bytes(&reader, old_size + read_u16(&reader));
    } else {
        return record->bytes.size & ~(size_t)7;
    }
    size_t used = record->bytes.size - reader_left(&reader);
    return MIN(used + 7 + identity_size(event), record->bytes.size) & ~(size_t)7;
}

uint64_t layout_time(const struct record *record)
{
    uint64_t type = record->event->attr.sample_type, time;
    if (!(type & PERF_SAMPLE_TIME))
        return 0;
    size_t position;
    if (LIKELY(record->type == PERF_RECORD_SAMPLE))
        position = RECORD_HEADER_SIZE + (type & PERF_SAMPLE_IDENTIFIER ? 8U : 0) +
                   (type & PERF_SAMPLE_IP ? 8U : 0) + (type & PERF_SAMPLE_TID ? 8U : 0);
    else if (record->event->attr.sample_id_all)
        position = layout_identity_end(record, record->event, false) -
                   fields_size(type & IDENTITY_FIELDS & ~(uint64_t)PERF_SAMPLE_TID);
    else
        return 0;
    if (UNLIKELY(position > record->bytes.size - sizeof(time)))
        return 0;
    memcpy(&time, record->bytes.data + position, sizeof(time));
    return time;
}

/* Steps over what FIELDS, a string from the table, describes. */
static void skip_fields(struct reader *reader, const char *fields)
{
    for (; *fields && *fields != '*'; fields++) {
        if (*fields == 's')
            read_string(reader);
        else
            read_bytes(reader, *fields == '.' ? 4 : (uint64_t)(*fields - '0'));
    }
}

/* Steps over the part whose size the fixed fields give. */
static void skip_counted_part(struct reader *reader, const struct record *record)
{
    struct reader count = reader_make(reader->next - 8, 8, false);
    switch (record->type) {
    case PERF_RECORD_NAMESPACES:
        read_array(reader, read_u64(&count), sizeof(struct perf_ns_link_info));
        break;
    case PERF_RECORD_ID_INDEX:
        read_array(reader, read_u64(&count), sizeof(struct id_index_entry));
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        read_array(reader, read_u64(&count), sizeof(uint64_t));
        read_bytes(reader, identity_size(record->event));
        break;
    case PERF_RECORD_BPF_METADATA:
        read_bytes(reader, BPF_PROGRAM_NAME_SIZE);
        read_array(reader, read_u64(reader), sizeof(struct bpf_metadata_entry));
        break;
    case PERF_RECORD_TEXT_POKE:
        read_u32(&count);
        read_bytes(reader, read_u16(&count));
        read_bytes(reader, read_u16(&count));
        break;
    default:
        break;
    }
}

const char *layout_check(const struct record *record)
{
    static const char too_small[] = "is smaller than its contents";
    if (LIKELY(record->type == PERF_RECORD_SAMPLE)) {
        size_t needed = RECORD_HEADER_SIZE + fields_size(record->event->attr.sample_type & LEADING_FIELDS);
        return record->bytes.size < needed ? too_small : NULL;
    }
    struct reader reader = reader_make(record->bytes.data, record->bytes.size, false);
    read_bytes(&reader, RECORD_HEADER_SIZE);
    skip_fields(&reader, types[record->type].fields);
    skip_counted_part(&reader, record);
    if (record->event &&
        layout_identity_end(record, record->event, false) < RECORD_HEADER_SIZE + identity_size(record->event))
        return too_small;
    return reader.failed ? too_small : NULL;
}
