#include "session/batches.h"

struct shared_batch *batch_take(struct batch_store *store)
{
    struct shared_batch *batch = store->free;
    if (batch)
        store->free = batch->next_free;
    else
        batch = xcalloc(1, sizeof(*batch));
    batch->store = store;
    batch->users = 1;
    return batch;
}

void batch_release(struct shared_batch *batch)
{
    if (!batch || --batch->users)
        return;
    flow_batch_clear(&batch->flow);
    batch->next_free = batch->store->free;
    batch->store->free = batch;
}

void batch_store_free(struct batch_store *store)
{
    while (store->free) {
        struct shared_batch *batch = store->free;
        store->free = batch->next_free;
        flow_batch_free(&batch->flow);
        free(batch);
    }
}
