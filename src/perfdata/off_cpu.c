#include "perfdata/off_cpu.h"

#include "perfdata/amendment.h"
#include "perfdata/records.h"
#include "perfdata/sample.h"

void off_cpu_recognize(struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    event->off_cpu = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT &&
                     (attr->sample_type & PERF_SAMPLE_RAW) && strcmp(event->name, "offcpu-time") == 0;
    if (event->off_cpu) {
        event->unwritten_fields = PERF_SAMPLE_CALLCHAIN & ~attr->sample_type;
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    }
}

static void learn_thread(struct off_cpu *off_cpu, int32_t pid, int32_t tid)
{
    if (pid)
        hashmap_put(&off_cpu->processes, (uint32_t)tid, (void *)(uintptr_t)(uint32_t)pid);
}

/* perf has the pid in the lower half of WORD, but its BPF program the tid; only the threads tell which. */
static void set_thread(const struct off_cpu *off_cpu, uint64_t word, struct amendment *fields)
{
    uint32_t low = (uint32_t)word, high = (uint32_t)(word >> 32);
    bool low_is_tid = high && (uintptr_t)hashmap_get(&off_cpu->processes, low) == high;
    fields->pid = (int32_t)(low_is_tid ? high : low);
    fields->tid = (int32_t)(low_is_tid ? low : high);
}

static void amend_sample(struct off_cpu *off_cpu, struct record *record)
{
    struct sample sample;
    if (!sample_parse(record, &sample))
        return;
    struct reader raw = reader_make(sample.raw.data, sample.raw.size, record->event->swapped);
    struct amendment fields = {0};
    set_thread(off_cpu, read_u64(&raw), &fields);
    fields.period = read_u64(&raw);
    uint64_t count = read_u64(&raw);
    struct reader chain = read_part(&raw, MIN(count, UINT32_MAX) * sizeof(uint64_t)), first = chain;
    fields.cgroup = read_u64(&raw);
    read_u64(&first); /* PERF_CONTEXT_USER */
    fields.ip = read_u64(&first);

    amendment_begin(&off_cpu->delivered, record, raw.failed ? NULL : &fields);
    while (!raw.failed && reader_left(&chain))
        text_add(&off_cpu->delivered, &(uint64_t){read_u64(&chain)}, sizeof(uint64_t));
    amendment_end(&off_cpu->delivered, record);
    record->misc = (uint16_t)((record->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER);
}

void off_cpu_observe(struct off_cpu *off_cpu, struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE && record->event->off_cpu) {
        amend_sample(off_cpu, record);
    } else if (record->type == PERF_RECORD_FORK) {
        struct task_record fork = record_task(record);
        learn_thread(off_cpu, fork.pid, fork.tid);
    } else if (record->type == PERF_RECORD_COMM) {
        struct comm_record comm = record_comm(record);
        learn_thread(off_cpu, comm.pid, comm.tid);
    }
}

void off_cpu_free(struct off_cpu *off_cpu)
{
    hashmap_free(&off_cpu->processes);
    text_free(&off_cpu->delivered);
}
