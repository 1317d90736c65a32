#include "decode/pt/tally.h"

#include "decode/pt/clock.h"

/* The batch owns its events. */
static struct flow_event *event_at(struct flow_batch *batch, size_t index)
{
    return (struct flow_event *)batch->items.items[index].event;
}

static void estimate(struct pt_tally *tally, uint64_t time, double cycles_per_tick)
{
    if (time > tally->base_time)
        tally->cycles =
            MAX(tally->cycles, pt_add_scaled(tally->base_cycles, time - tally->base_time, cycles_per_tick));
}

static void take_ipc(struct pt_tally *tally, const struct pt_tally_entry *entry, struct flow_batch *batch)
{
    struct flow_ipc *mark = &tally->marks[entry->detail], now = {entry->when, tally->published};
    if (now.cycles == mark->cycles)
        return;
    struct flow_item *item = &batch->items.items[entry->item];
    *(item->kind == FLOW_RUN ? &item->run.ipc : &event_at(batch, entry->item)->ipc) =
        (struct flow_ipc){now.instructions - mark->instructions, now.cycles - mark->cycles};
    *mark = now;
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
        take_ipc(tally, entry, batch);
        break;
    default:
        event_at(batch, entry->item)->period = entry->when - tally->last_shown;
        tally->last_shown = entry->when;
    }
}

void pt_tally_rebase(struct pt_tally *tally, uint64_t origin)
{
    for (size_t kind = 0; kind < PT_IPC_KINDS; kind++)
        tally->marks[kind].instructions -= origin;
    tally->last_shown -= origin;
}
