/* Turning records from a writer with the other byte order. What does not fit is left for the checks to find.
 */
#include "base/reader.h"
#include "perfdata/layout.h"

/* Turns the next number of SIZE bytes round, and returns it if it is a word or half of one. */
static uint64_t turn(struct reader *reader, size_t size)
{
    uint8_t *bytes = (uint8_t *)read_bytes(reader, size);
    if (!bytes)
        return 0;
    for (size_t i = 0; i < size / 2; i++) {
        uint8_t byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
    struct reader turned = reader_make(bytes, size, false);
    return size == sizeof(uint64_t) ? read_u64(&turned) : read_u32(&turned);
}

static void turn_words(struct reader *reader, uint64_t count)
{
    for (; count && reader_left(reader) >= sizeof(uint64_t); count--)
        turn(reader, sizeof(uint64_t));
}

static void turn_fields(struct reader *reader, const char *fields)
{
    for (; *fields && *fields != 's'; fields++) {
        if (*fields == '*')
            turn_words(reader, UINT64_MAX);
        else if (*fields == '.')
            read_bytes(reader, 4);
        else
            turn(reader, (size_t)(*fields - '0'));
    }
}

/* A big-endian compiler fills a word with bit fields from the top. WIDTHS lists them, and ends with 0. */
static void turn_bit_fields(struct reader *reader, const uint8_t *widths)
{
    uint8_t *place = (uint8_t *)reader->next;
    uint64_t from = turn(reader, sizeof(uint64_t)), to = 0;
    for (unsigned position = 0, width; position < 64; position += width) {
        width = *widths ? *widths++ : 1;
        unsigned mirrored = 64 - position - width;
        uint64_t field = (from >> (HOST_IS_BIG_ENDIAN ? position : mirrored)) & ((UINT64_C(1) << width) - 1);
        to |= field << (HOST_IS_BIG_ENDIAN ? mirrored : position);
    }
    if (!reader->failed)
        memcpy(place, &to, sizeof(to));
}

void layout_swap_attr(uint8_t *attr, size_t size)
{
    static const uint8_t flags[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2 /* precise_ip */, 0};
    struct reader reader = reader_make(attr, size, false);
    turn_fields(&reader, "448888");
    turn_bit_fields(&reader, flags);
    turn_fields(&reader, "44888844842244*");
}

static void turn_if(struct reader *reader, uint64_t wanted, const char *fields)
{
    if (wanted)
        turn_fields(reader, fields);
}

static void turn_branch_stack(struct reader *reader, const struct event *event)
{
    static const uint8_t flags[] = {1, 1, 1, 1, 16, 4, 2, 4, 3, 31, 0};
    uint64_t count = turn(reader, 8);
    turn_if(reader, event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, "8");
    for (uint64_t i = 0; i < count && !reader->failed; i++) {
        turn_words(reader, 2);
        turn_bit_fields(reader, flags);
    }
    if (event->branch_counters)
        turn_words(reader, count);
}

static void turn_registers(struct reader *reader, uint64_t mask)
{
    uint64_t abi = turn(reader, 8);
    if (abi)
        turn_words(reader, fields_size(mask) / 8);
    if (abi & REGS_ABI_SIMD) {
        uint64_t words = 0;
        for (int kind = 0; kind < 2; kind++) {
            uint64_t count = turn(reader, 8);
            words += count * turn(reader, 8);
        }
        turn_words(reader, words);
    }
}

static void turn_sample(struct reader *reader, const struct event *event)
{
    uint64_t type = written_fields(event);
    turn_words(reader, fields_size(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)) / 8);
    turn_if(reader, type & PERF_SAMPLE_TID, "44");
    turn_words(reader, fields_size(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                           PERF_SAMPLE_STREAM_ID)) /
                           8);
    turn_if(reader, type & PERF_SAMPLE_CPU, "44");
    turn_if(reader, type & PERF_SAMPLE_PERIOD, "8");
    if (type & PERF_SAMPLE_READ) {
        struct read_layout layout = layout_of_read(event->attr.read_format);
        uint64_t count = layout.first ? turn(reader, 8) : 1;
        turn_words(reader, (layout.first ? layout.first / 8 - 1 : 0) + count * (layout.stride / 8));
    }
    if (type & PERF_SAMPLE_CALLCHAIN)
        turn_words(reader, turn(reader, 8));
    if (type & PERF_SAMPLE_RAW)
        read_bytes(reader, turn(reader, 4));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        turn_branch_stack(reader, event);
    if (type & PERF_SAMPLE_REGS_USER)
        turn_registers(reader, event->attr.sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER) {
        uint64_t size = turn(reader, 8);
        read_bytes(reader, size);
        turn_if(reader, size, "8");
    }
    turn_if(reader, type & PERF_SAMPLE_WEIGHT_TYPE, "8");
    turn_words(reader, fields_size(type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)) / 8);
    if (type & PERF_SAMPLE_REGS_INTR)
        turn_registers(reader, event->attr.sample_regs_intr);
    uint64_t last = PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
                    PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX;
    turn_words(reader, fields_size(type & last) / 8);
}

/* Turns the identity fields, and leaves READER with what lies before them. */
static void turn_identity(struct reader *reader, const struct record *record)
{
    size_t size = identity_size(record->event), end = layout_identity_end(record, record->event, true);
    if (!size || end < RECORD_HEADER_SIZE + size)
        return;
    uint64_t type = record->event->attr.sample_type;
    reader->end = reader->next + (end - size - RECORD_HEADER_SIZE);
    struct reader identity = reader_make(reader->end, size, false);
    turn_if(&identity, type & PERF_SAMPLE_TID, "44");
    turn_words(&identity,
               fields_size(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)) / 8);
    turn_if(&identity, type & PERF_SAMPLE_CPU, "44");
    turn_words(&identity, 1);
}

static void turn_cpu_map(struct reader *reader)
{
    struct reader peek = reader_make(reader->next, reader_left(reader), true);
    uint16_t kind = read_u16(&peek);
    turn(reader, 2);
    size_t size = 2;
    if (kind == CPU_MAP_RANGE) {
        read_bytes(reader, 2);
    } else if (kind == CPU_MAP_MASK) {
        read_u16(&peek);
        size = read_u16(&peek) == 8 ? 8 : 4;
        turn_fields(reader, size == 8 ? "22." : "22");
    }
    while (reader_left(reader) >= size)
        turn(reader, size);
}

static void turn_event_update(struct reader *reader)
{
    uint64_t kind = turn(reader, 8);
    turn(reader, 8);
    turn_if(reader, kind == EVENT_UPDATE_SCALE, "8");
    if (kind == EVENT_UPDATE_CPUS)
        turn_cpu_map(reader);
}

static void turn_attr_record(struct reader *reader)
{
    struct reader peek = reader_make(reader->next, reader_left(reader), true);
    read_u32(&peek);
    size_t size = read_u32(&peek);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    uint8_t *attr = (uint8_t *)read_bytes(reader, size);
    if (attr)
        layout_swap_attr(attr, size);
    turn_words(reader, UINT64_MAX);
}

static void turn_auxtrace_error(struct reader *reader)
{
    turn_fields(reader, "44444");
    uint64_t version = turn(reader, 4);
    turn_words(reader, version ? 2 : 1);
    read_bytes(reader, AUXTRACE_MESSAGE_SIZE);
    turn_if(reader, version >= 2, "44");
}

void layout_swap_record(const struct record *record, uint8_t *bytes)
{
    struct reader reader = reader_make(bytes, record->bytes.size, false);
    turn_fields(&reader, "422");
    if (record->event && record->type != PERF_RECORD_SAMPLE)
        turn_identity(&reader, record);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (record->event)
            turn_sample(&reader, record->event);
        break;
    case PERF_RECORD_MMAP2:
        turn_fields(&reader, record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? "44888......44"
                                                                           : layout_fields(record->type));
        break;
    case PERF_RECORD_HEADER_ATTR:
        turn_attr_record(&reader);
        break;
    case PERF_RECORD_AUXTRACE_ERROR:
        turn_auxtrace_error(&reader);
        break;
    case PERF_RECORD_THREAD_MAP:
        for (turn(&reader, 8); !reader.failed;)
            turn_fields(&reader, "8....");
        break;
    case PERF_RECORD_CPU_MAP:
        turn_cpu_map(&reader);
        break;
    case PERF_RECORD_EVENT_UPDATE:
        turn_event_update(&reader);
        break;
    case PERF_RECORD_BPF_METADATA:
        read_bytes(&reader, BPF_PROGRAM_NAME_SIZE);
        turn_words(&reader, 1);
        break;
    case PERF_RECORD_TIME_CONV:
        turn_words(&reader, 5);
        break;
    default:
        turn_fields(&reader, layout_fields(record->type));
    }
}
