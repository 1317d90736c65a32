#include "decode/pt/tally.h"

#include "decode/pt/clock.h"

static void estimate(struct pt_tally *tally, uint64_t time, double cycles_per_tick)
{
    if (time > tally->base_time)
        tally->cycles =
            MAX(tally->cycles, pt_add_scaled(tally->base_cycles, time - tally->base_time, cycles_per_tick));
}

struct flow_ipc pt_tally_take_ipc(struct pt_tally *tally, enum pt_ipc_kind kind, uint64_t instructions)
{
    struct flow_ipc last = tally->marks[kind];
    if (tally->published == last.cycles)
        return (struct flow_ipc){0};
    tally->marks[kind] = (struct flow_ipc){instructions, tally->published};
    return (struct flow_ipc){instructions - last.instructions, tally->published - last.cycles};
}

uint64_t pt_tally_take_period(struct pt_tally *tally, uint64_t instructions)
{
    uint64_t period = instructions - tally->last_shown;
    tally->last_shown = instructions;
    return period;
}

static void tell_ipc(struct pt_tally *tally, const struct pt_tally_entry *entry, struct flow_batch *batch)
{
    struct flow_ipc ipc = pt_tally_take_ipc(tally, entry->detail, entry->when);
    struct flow_item *item = &batch->items.items[entry->item];
    if (ipc.cycles)
        *(item->kind == FLOW_RUN ? &item->run.ipc : &flow_event_at(batch, entry->item)->ipc) = ipc;
}

void pt_tally_apply(struct pt_tally *tally, const struct pt_tally_entry *entry,
                    const struct pt_config *config, struct flow_batch *batch)
{
    tally->cycles += entry->cycles;
    switch (entry->action) {
    case PT_TALLY_RESTART:
        tally->base_time = entry->when;
        tally->base_cycles = tally->cycles;
        break;
    case PT_TALLY_ESTIMATE:
        if (config->base_ratio)
            estimate(tally, entry->when, entry->detail / (double)config->base_ratio);
        break;
    case PT_TALLY_PUBLISH:
        tally->published = tally->cycles;
        break;
    case PT_TALLY_IPC:
        tell_ipc(tally, entry, batch);
        break;
    default:
        flow_event_at(batch, entry->item)->period = pt_tally_take_period(tally, entry->when);
    }
}

void pt_tally_rebase(struct pt_tally *tally, uint64_t origin)
{
    for (size_t kind = 0; kind < PT_IPC_KINDS; kind++)
        tally->marks[kind].instructions -= origin;
    tally->last_shown -= origin;
}
