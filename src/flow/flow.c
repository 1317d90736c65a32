#include "flow/flow.h"

void flow_add_event(struct flow_batch *batch, struct flow_item item, const struct flow_event *event)
{
    item.event = arena_copy(&batch->arena, event, sizeof(*event));
    vec_push(&batch->items, item);
}

void flow_batch_clear(struct flow_batch *batch)
{
    batch->items.count = batch->steps.count = 0;
    arena_reset(&batch->arena);
}

void flow_batch_free(struct flow_batch *batch)
{
    vec_free(&batch->items);
    vec_free(&batch->steps);
    arena_free(&batch->arena);
}
