#include "flow/splice.h"

void splice_begin(struct splice *splice, struct flow_batch *batch)
{
    splice->batch = batch;
    splice->next = splice->done.count = 0;
}

static void pass_items(struct splice *splice, size_t end)
{
    size_t count = end - splice->next;
    if (!count)
        return;
    vec_reserve(&splice->done, count);
    memcpy(splice->done.items + splice->done.count, splice->batch->items.items + splice->next,
           count * sizeof(struct flow_item));
    splice->done.count += count;
    splice->next = end;
}

/* With no steps before STEP, what is passed still marks the time of ITEM. */
static void cut_run(struct splice *splice, struct flow_item *item, size_t step)
{
    uint32_t count = (uint32_t)step - item->run.first;
    item->pairs = 0;
    vec_push(&splice->done, *item);
    vec_last(&splice->done)->run =
        (struct flow_run){item->run.first, count, step_address(splice->batch->steps.items[step]),
                          count ? item->run.ipc : (struct flow_ipc){0}};
    item->run.first += count;
    item->run.count -= count;
    if (count)
        item->run.ipc = (struct flow_ipc){0};
}

static bool reaches(const struct flow_item *item, size_t step)
{
    return item->kind == FLOW_RUN && item->run.count && item->run.first + item->run.count > step;
}

void splice_move(struct splice *splice, size_t item, size_t step)
{
    struct flow_item *items = splice->batch->items.items;
    size_t end = MAX(splice->next, item - (item > 0));
    for (; end < splice->batch->items.count; end++) {
        if (end >= item && (items[end].kind != FLOW_RUN || items[end].run.first >= step))
            break;
        if (reaches(&items[end], step)) {
            pass_items(splice, end);
            cut_run(splice, &items[end], step);
            return;
        }
    }
    pass_items(splice, end);
}

void splice_add(struct splice *splice, struct flow_item item, const struct flow_event *event)
{
    item.event = arena_copy(&splice->batch->arena, event, sizeof(*event));
    vec_push(&splice->done, item);
}

void splice_end(struct splice *splice)
{
    struct flow_batch *batch = splice->batch;
    if (!splice->done.count)
        return;
    pass_items(splice, batch->items.count);
    flow_items spare = batch->items;
    batch->items = splice->done;
    splice->done = spare;
}

void splice_free(struct splice *splice)
{
    vec_free(&splice->done);
}
