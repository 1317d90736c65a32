#include "library/table/pace.h"

#include "base/alloc.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_ALLOWANCE = 64,
    NAP_MICROSECONDS = 2000,
    MOST_NAPS = 500,
};

struct pace {
    atomic_size_t holders; /* the batches and the stream */
    atomic_int releaser;   /* the thread that last released a batch, or 0 */
    size_t allowance;
};

struct watched_batch {
    struct pace *pace;
    void (*release)(struct ArrowArray *);
};

struct pace *pace_create(void)
{
    struct pace *pace = xmalloc(sizeof(*pace));
    *pace = (struct pace){.holders = 1, .allowance = FIRST_ALLOWANCE};
    return pace;
}

void pace_release(struct pace *pace)
{
    if (pace->holders-- == 1)
        free(pace);
}

static void release_batch(struct ArrowArray *batch)
{
    struct watched_batch *watched = batch->private_data;
    watched->release(batch);
    watched->pace->releaser = gettid();
    pace_release(watched->pace);
    free(watched);
}

void pace_watch(struct pace *pace, struct ArrowArray *batch)
{
    struct watched_batch *watched = xmalloc(sizeof(*watched));
    *watched = (struct watched_batch){pace, batch->release};
    pace->holders++;
    batch->private_data = watched;
    batch->release = release_batch;
}

void pace_wait(struct pace *pace)
{
    for (int naps = 0; pace->holders > pace->allowance && pace->releaser && pace->releaser != gettid();
         naps++) {
        if (naps == MOST_NAPS) {
            pace->allowance = 2 * pace->holders;
            return;
        }
        usleep(NAP_MICROSECONDS);
    }
}
