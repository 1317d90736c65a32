#include "perfdata/records.h"

#include <sys/mman.h>

/* The number of items of SIZE bytes that follow. It has been checked, but the file may have changed since. */
static size_t read_count(struct reader *body, size_t size)
{
    uint64_t count = read_u64(body);
    return (size_t)MIN(count, reader_left(body) / size);
}

static int32_t read_s32(struct reader *reader)
{
    return (int32_t)read_u32(reader);
}

struct mmap_record record_mmap(const struct record *record)
{
    struct reader body = record_body(record);
    struct mmap_record map = {.protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC};
    map.pid = read_s32(&body);
    map.tid = read_s32(&body);
    map.start = read_u64(&body);
    map.length = read_u64(&body);
    map.offset = read_u64(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        struct reader file = read_part(&body, 24);
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            map.build_id.size = MIN(file.next[0], BUILD_ID_MAX_SIZE);
            memcpy(map.build_id.bytes, file.next + 4, map.build_id.size);
        } else {
            map.major = read_u32(&file);
            map.minor = read_u32(&file);
            map.inode = read_u64(&file);
            map.generation = read_u64(&file);
        }
        map.protection = read_u32(&body);
        map.flags = read_u32(&body);
    }
    map.path = read_string(&body);
    map.time = record->time;
    return map;
}

struct comm_record record_comm(const struct record *record)
{
    struct reader body = record_body(record);
    struct comm_record comm = {.exec = record->misc & PERF_RECORD_MISC_COMM_EXEC};
    comm.pid = read_s32(&body);
    comm.tid = read_s32(&body);
    comm.name = read_string(&body);
    return comm;
}

struct task_record record_task(const struct record *record)
{
    struct reader body = record_body(record);
    struct task_record task;
    task.pid = read_s32(&body);
    task.parent_pid = read_s32(&body);
    task.tid = read_s32(&body);
    task.parent_tid = read_s32(&body);
    task.time = read_u64(&body);
    return task;
}

struct switch_record record_switch(const struct record *record)
{
    struct reader body = record_body(record);
    struct switch_record change = {
        .out = record->misc & PERF_RECORD_MISC_SWITCH_OUT, .other_pid = -1, .other_tid = -1};
    change.preempted = change.out && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        change.other_pid = read_s32(&body);
        change.other_tid = read_s32(&body);
    }
    return change;
}

struct aux_record record_aux(const struct record *record)
{
    struct reader body = record_body(record);
    struct aux_record aux;
    aux.offset = read_u64(&body);
    aux.size = read_u64(&body);
    aux.flags = read_u64(&body);
    return aux;
}

struct itrace_start_record record_itrace_start(const struct record *record)
{
    struct reader body = record_body(record);
    struct itrace_start_record start;
    start.pid = read_s32(&body);
    start.tid = read_s32(&body);
    return start;
}

uint64_t record_aux_output_hw_id(const struct record *record)
{
    struct reader body = record_body(record);
    return read_u64(&body);
}

struct lost_record record_lost(const struct record *record)
{
    struct reader body = record_body(record);
    struct lost_record lost = {.id = record->type == PERF_RECORD_LOST ? read_u64(&body) : 0};
    lost.count = read_u64(&body);
    return lost;
}

struct ksymbol_record record_ksymbol(const struct record *record)
{
    struct reader body = record_body(record);
    struct ksymbol_record symbol;
    symbol.address = read_u64(&body);
    symbol.length = read_u32(&body);
    symbol.type = read_u16(&body);
    symbol.flags = read_u16(&body);
    symbol.name = read_string(&body);
    return symbol;
}

struct bpf_event_record record_bpf_event(const struct record *record)
{
    struct reader body = record_body(record);
    struct bpf_event_record event;
    event.type = read_u16(&body);
    event.flags = read_u16(&body);
    event.id = read_u32(&body);
    event.tag = body.next;
    return event;
}

struct bpf_metadata_record record_bpf_metadata(const struct record *record)
{
    struct reader body = record_body(record);
    struct bpf_metadata_record metadata = {.program = (const char *)read_bytes(&body, BPF_PROGRAM_NAME_SIZE)};
    metadata.count = read_count(&body, sizeof(*metadata.entries));
    metadata.entries = (const void *)body.next;
    return metadata;
}

struct deferred_callchain_record record_deferred_callchain(const struct record *record)
{
    struct reader body = record_body(record);
    struct deferred_callchain_record chain = {.cookie = read_u64(&body)};
    chain.count = read_count(&body, sizeof(*chain.addresses));
    chain.addresses = (const void *)body.next;
    return chain;
}

struct text_poke_record record_text_poke(const struct record *record)
{
    struct reader body = record_body(record);
    struct text_poke_record poke;
    poke.address = read_u64(&body);
    size_t old_size = read_u16(&body), new_size = read_u16(&body);
    struct bytes code = {body.next, reader_left(&body)};
    poke.old_code = bytes_from(code, 0, old_size);
    poke.new_code = bytes_from(code, old_size, new_size);
    return poke;
}

struct cgroup_record record_cgroup(const struct record *record)
{
    struct reader body = record_body(record);
    struct cgroup_record cgroup;
    cgroup.id = read_u64(&body);
    cgroup.path = read_string(&body);
    return cgroup;
}

struct namespaces_record record_namespaces(const struct record *record)
{
    struct reader body = record_body(record);
    struct namespaces_record namespaces;
    namespaces.pid = read_s32(&body);
    namespaces.tid = read_s32(&body);
    namespaces.count = read_count(&body, sizeof(*namespaces.links));
    namespaces.links = (const void *)body.next;
    return namespaces;
}

struct auxtrace_record record_auxtrace(const struct record *record)
{
    struct reader body = record_body(record);
    struct auxtrace_record trace = {.size = record->payload.size};
    read_u64(&body);
    trace.offset = read_u64(&body);
    trace.reference = read_u64(&body);
    trace.index = read_u32(&body);
    trace.tid = read_s32(&body);
    trace.cpu = read_s32(&body);
    return trace;
}

struct auxtrace_info_record record_auxtrace_info(const struct record *record)
{
    struct reader body = record_body(record);
    struct auxtrace_info_record info = {.type = read_u32(&body)};
    read_u32(&body);
    info.count = reader_left(&body) / sizeof(uint64_t);
    info.words = (const void *)body.next;
    return info;
}

struct auxtrace_error_record record_auxtrace_error(const struct record *record)
{
    struct reader body = record_body(record);
    struct auxtrace_error_record error = {.type = read_u32(&body)};
    error.code = read_u32(&body);
    error.cpu = read_s32(&body);
    error.pid = read_s32(&body);
    error.tid = read_s32(&body);
    uint32_t version = read_u32(&body);
    error.ip = read_u64(&body);
    error.time = version ? read_u64(&body) : 0;
    struct reader message = body;
    error.message = read_string(&message);
    if (version >= 2) {
        read_bytes(&body, AUXTRACE_MESSAGE_SIZE);
        error.machine_pid = read_s32(&body);
        error.vcpu = read_s32(&body);
    }
    return error;
}

struct id_index_record record_id_index(const struct record *record)
{
    struct reader body = record_body(record);
    struct id_index_record index = {.count = read_count(&body, sizeof(*index.entries))};
    index.entries = (const void *)read_array(&body, index.count, sizeof(*index.entries));
    index.guests = (const void *)read_array(&body, index.count, 2 * sizeof(*index.guests));
    return index;
}

struct time_conv_record record_time_conv(const struct record *record)
{
    struct reader body = record_body(record);
    struct time_conv_record conversion;
    conversion.shift = read_u64(&body);
    conversion.multiplier = read_u64(&body);
    conversion.zero = read_u64(&body);
    conversion.extended = reader_left(&body) > 0;
    conversion.cycles = read_u64(&body);
    conversion.mask = read_u64(&body);
    conversion.has_zero = read_u8(&body);
    conversion.is_short = read_u8(&body);
    return conversion;
}

uint64_t time_conv_apply(const struct time_conv_record *conversion, uint64_t counter)
{
    if (conversion->is_short)
        counter = conversion->cycles + ((counter - conversion->cycles) & conversion->mask);
    unsigned shift = conversion->shift % 64;
    uint64_t remainder = counter & ((UINT64_C(1) << shift) - 1);
    return conversion->zero + (counter >> shift) * conversion->multiplier +
           (remainder * conversion->multiplier >> shift);
}
