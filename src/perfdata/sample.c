#include "perfdata/sample.h"

#include "perfdata/amendment.h"
#include "perfdata/layout.h"
#include "perfdata/records.h"

#include <inttypes.h>

/* The event whose attribute says how RECORD is laid out. */
static const struct event *layout_event(const struct record *record)
{
    return record->counter.sampled ? record->counter.sampled : record->event;
}

static ALWAYS_INLINE void read_if(struct reader *reader, uint64_t wanted, uint64_t *field)
{
    if (wanted)
        *field = read_u64(reader);
}

/* The identity of any record has these fields in the order that a sample has them. */
static ALWAYS_INLINE void read_shared_fields(struct reader *reader, uint64_t type, struct sample *sample)
{
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)read_u32(reader);
        sample->tid = (int32_t)read_u32(reader);
    }
    read_if(reader, type & PERF_SAMPLE_TIME, &sample->time);
    read_if(reader, type & PERF_SAMPLE_ADDR, &sample->addr);
    read_if(reader, type & PERF_SAMPLE_ID, &sample->id);
    read_if(reader, type & PERF_SAMPLE_STREAM_ID, &sample->stream_id);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)read_u32(reader);
        read_u32(reader);
    }
}

static bool parse_trailer(const struct record *record, struct sample *sample)
{
    size_t size = identity_size(record->event), end = layout_identity_end(record, record->event, false);
    if (!size || end < size)
        return !size;
    uint64_t type = record->event->attr.sample_type & IDENTITY_FIELDS;
    struct reader reader = reader_make(record->bytes.data + end - size, size, false);
    read_shared_fields(&reader, type, sample);
    read_if(&reader, type & PERF_SAMPLE_IDENTIFIER, &sample->id);
    return true;
}

static bool is_sample(const struct record *record)
{
    return record->event && (record->type == PERF_RECORD_SAMPLE || record->type == RECORD_EMPTY_SAMPLE);
}

/* In pieces, which is several times faster than the string instruction that compilers clear this much with.
 */
static ALWAYS_INLINE void clear(struct sample *sample)
{
    const size_t piece = 64;
    for (size_t done = 0; done < sizeof(*sample); done += piece) {
        memset((char *)sample + MIN(done, sizeof(*sample) - piece), 0, piece);
        __asm__("" ::: "memory"); /* or the pieces are joined again */
    }
    sample->pid = sample->tid = sample->cpu = -1;
}

static NOINLINE bool read_amendment(const struct record *record, struct sample *sample)
{
    struct reader reader = reader_make(record->bytes.data, record->bytes.size, false);
    read_bytes(&reader, amendment_offset(record_written_bytes(record).size));
    const struct amendment *amendment = (const void *)read_bytes(&reader, sizeof(*amendment));
    if (!amendment)
        return false;
    sample->pid = amendment->pid;
    sample->tid = amendment->tid;
    sample->ip = amendment->ip;
    sample->period = record->counter.sampled ? record->counter.period : amendment->period;
    sample->cgroup = amendment->cgroup;
    sample->callchain = amendment->callchain;
    sample->callchain_count = reader_left(&reader) / sizeof(uint64_t);
    if (record->event->off_cpu)
        sample->raw = (struct bytes){0};
    return true;
}

static ALWAYS_INLINE bool parse_start(const struct record *record, struct reader *reader,
                                      struct sample *sample)
{
    clear(sample);
    sample->event = record->event;
    sample->misc = record->misc;
    sample->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!record->event)
        return true;
    sample->period = record->event->attr.sample_period;
    if (!is_sample(record))
        return parse_trailer(record, sample);

    uint64_t type = layout_event(record)->attr.sample_type;
    read_if(reader, type & PERF_SAMPLE_IDENTIFIER, &sample->id);
    read_if(reader, type & PERF_SAMPLE_IP, &sample->ip);
    read_shared_fields(reader, type, sample);
    read_if(reader, type & PERF_SAMPLE_PERIOD, &sample->period);
    if (record->counter.sampled) {
        sample->id = record->counter.id;
        sample->period = record->counter.period;
    }
    return !reader->failed;
}

bool sample_parse_identity(const struct record *record, struct sample *sample)
{
    struct reader reader = record_body(record);
    return parse_start(record, &reader, sample) &&
           (LIKELY(!record->amended) || read_amendment(record, sample));
}

/* Steps over SIZE bytes. What follows is read in words, so they must end on one. */
static struct bytes read_padded(struct reader *reader, uint64_t size)
{
    const uint8_t *start = read_bytes(reader, size);
    if ((uintptr_t)reader->next % sizeof(uint64_t) && reader_left(reader))
        read_bytes(reader, UINT64_MAX);
    return (struct bytes){start, (size_t)size};
}

static struct bytes read_counter_values(struct reader *reader, uint64_t read_format)
{
    struct read_layout layout = layout_of_read(read_format);
    const uint8_t *start = reader->next;
    struct reader head = read_part(reader, layout.first);
    read_array(reader, layout.first ? read_u64(&head) : 1, layout.stride);
    return (struct bytes){start, (size_t)(reader->next - start)};
}

static void read_branch_stack(struct reader *reader, const struct event *event, struct sample *sample)
{
    uint64_t count = read_u64(reader);
    read_if(reader, event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, &sample->branch_hw_index);
    sample->branches = (const void *)read_array(reader, count, sizeof(*sample->branches));
    sample->branch_count = (size_t)count;
    if (event->branch_counters)
        sample->branch_counters = (const void *)read_array(reader, count, sizeof(uint64_t));
}

/* The vector and then the predicate registers, each given as a number of them and their words. */
static void skip_simd_registers(struct reader *reader)
{
    uint64_t words = 0;
    for (int kind = 0; kind < 2; kind++) {
        uint64_t count = read_u64(reader), size = read_u64(reader);
        words += MIN(count, UINT16_MAX) * MIN(size, UINT16_MAX);
    }
    read_array(reader, words, sizeof(uint64_t));
}

static void read_registers(struct reader *reader, uint64_t mask, struct sample_registers *registers)
{
    registers->abi = read_u64(reader);
    if (registers->abi) {
        registers->mask = mask;
        registers->values = (const void *)read_bytes(reader, fields_size(mask));
    }
    if (UNLIKELY(registers->abi & REGS_ABI_SIMD)) {
        registers->abi &= ~(uint64_t)REGS_ABI_SIMD;
        skip_simd_registers(reader);
    }
}

static void read_user_stack(struct reader *reader, struct sample *sample)
{
    uint64_t room = read_u64(reader);
    sample->user_stack = read_padded(reader, room);
    if (!room)
        return;
    uint64_t used = read_u64(reader);
    sample->user_stack.size = (size_t)used;
    if (used > room)
        reader->failed = true;
}

static void read_weight(struct reader *reader, uint64_t type, struct sample *sample)
{
    sample->weight = read_u64(reader);
    if (!(type & PERF_SAMPLE_WEIGHT)) {
        sample->instruction_latency = (uint16_t)(sample->weight >> 32);
        sample->retire_latency = (uint16_t)(sample->weight >> 48);
        sample->weight = (uint32_t)sample->weight;
    }
}

static void read_rare_fields(struct reader *reader, const struct event *event, struct sample *sample)
{
    uint64_t type = event->attr.sample_type;
    if (type & PERF_SAMPLE_RAW)
        sample->raw = read_padded(reader, read_u32(reader));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branch_stack(reader, event, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        read_registers(reader, event->attr.sample_regs_user, &sample->user_registers);
    if (type & PERF_SAMPLE_STACK_USER)
        read_user_stack(reader, sample);
    if (type & PERF_SAMPLE_WEIGHT_TYPE)
        read_weight(reader, type, sample);
    read_if(reader, type & PERF_SAMPLE_DATA_SRC, &sample->data_src);
    read_if(reader, type & PERF_SAMPLE_TRANSACTION, &sample->transaction);
    if (type & PERF_SAMPLE_REGS_INTR)
        read_registers(reader, event->attr.sample_regs_intr, &sample->interrupt_registers);
    read_if(reader, type & PERF_SAMPLE_PHYS_ADDR, &sample->phys_addr);
    read_if(reader, type & PERF_SAMPLE_CGROUP, &sample->cgroup);
    read_if(reader, type & PERF_SAMPLE_DATA_PAGE_SIZE, &sample->data_page_size);
    read_if(reader, type & PERF_SAMPLE_CODE_PAGE_SIZE, &sample->code_page_size);
    if (type & PERF_SAMPLE_AUX)
        sample->aux = read_padded(reader, read_u64(reader));
}

bool sample_parse(const struct record *record, struct sample *sample)
{
    struct reader reader = record_body(record);
    if (!parse_start(record, &reader, sample))
        return false;
    if (!is_sample(record))
        return true;

    const struct event *event = layout_event(record);
    uint64_t type = written_fields(event);
    if (type & PERF_SAMPLE_READ)
        sample->read_values = read_counter_values(&reader, event->attr.read_format);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t count = read_u64(&reader);
        sample->callchain = (const void *)read_array(&reader, count, sizeof(uint64_t));
        sample->callchain_count = (size_t)count;
    }
    if (type & ~(uint64_t)(LEADING_FIELDS | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
        read_rare_fields(&reader, event, sample);
    return !reader.failed && (LIKELY(!record->amended) || read_amendment(record, sample));
}

struct error *record_left_out(const struct record *record)
{
    return error_advise(error_new(ERROR_DAMAGED,
                                  "%s: the record at offset %#" PRIx64 " is damaged and was left out",
                                  record->file, record->offset),
                        "copy or record the file again");
}
