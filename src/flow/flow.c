#include "flow/flow.h"

void flow_add_event(struct flow_batch *batch, struct flow_item item, const struct flow_event *event)
{
    item.event = arena_copy(&batch->arena, event, sizeof(*event));
    vec_push(&batch->items, item);
}

void flow_batch_clear(struct flow_batch *batch)
{
    batch->items.count = batch->steps.count = batch->pairs.count = 0;
    arena_reset(&batch->arena);
}

void flow_batch_free(struct flow_batch *batch)
{
    vec_free(&batch->items);
    vec_free(&batch->steps);
    vec_free(&batch->pairs);
    arena_free(&batch->arena);
}

struct sample flow_sample(const struct machine *machine, const struct event *event,
                          const struct flow_item *item, uint64_t ip, uint64_t addr)
{
    uint8_t cpumode = machine_cpumode(machine, ip ? ip : addr);
    return (struct sample){
        .event = event,
        .pid = item->task->pid,
        .tid = item->task->tid,
        .cpu = item->cpu,
        .misc = cpumode,
        .cpumode = cpumode,
        .time = item->time,
        .ip = ip,
        .addr = addr,
        .period = 1,
        .flags = item->flags,
        .epoch = item->epoch,
    };
}

struct auxtrace_error_record flow_gap_record(const struct flow_item *item)
{
    return (struct auxtrace_error_record){
        .type = 1,
        .code = gap_perf_code(item->event->reason),
        .cpu = item->cpu,
        .pid = item->task ? item->task->pid : -1,
        .tid = item->task ? item->task->tid : -1,
        .ip = item->event->from,
        .time = item->time,
        .message = gap_perf_message(item->event->reason),
    };
}
