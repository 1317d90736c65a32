#include "flow/checkpoints.h"

#include "base/arena.h"
#include "base/search.h"
#include "base/vec.h"

#include <pthread.h>

struct checkpoints {
    pthread_mutex_t lock;
    struct arena states;
    size_t stream_count;
    VEC(struct checkpoint) streams[];
};

struct checkpoints *checkpoints_create(size_t stream_count)
{
    struct checkpoints *checkpoints =
        xcalloc(1, sizeof(*checkpoints) + stream_count * sizeof(checkpoints->streams[0]));
    pthread_mutex_init(&checkpoints->lock, NULL);
    checkpoints->stream_count = stream_count;
    return checkpoints;
}

void checkpoints_destroy(struct checkpoints *checkpoints)
{
    if (!checkpoints)
        return;
    for (size_t i = 0; i < checkpoints->stream_count; i++)
        vec_free(&checkpoints->streams[i]);
    arena_free(&checkpoints->states);
    pthread_mutex_destroy(&checkpoints->lock);
    free(checkpoints);
}

void checkpoints_add(struct checkpoints *checkpoints, size_t stream, struct checkpoint checkpoint)
{
    __auto_type known = &checkpoints->streams[stream];
    pthread_mutex_lock(&checkpoints->lock);
    if (checkpoint.offset > (known->count ? vec_last(known)->offset : 0)) {
        checkpoint.state.data =
            arena_copy(&checkpoints->states, checkpoint.state.data, checkpoint.state.size);
        vec_push(known, checkpoint);
    }
    pthread_mutex_unlock(&checkpoints->lock);
}

struct checkpoint checkpoints_find(struct checkpoints *checkpoints, size_t stream, uint64_t offset,
                                   uint64_t order)
{
    __auto_type known = &checkpoints->streams[stream];
    pthread_mutex_lock(&checkpoints->lock);
    size_t count =
        partition_point(i, known->count, known->items[i].offset <= offset && known->items[i].order < order);
    struct checkpoint found = count ? known->items[count - 1] : (struct checkpoint){0};
    pthread_mutex_unlock(&checkpoints->lock);
    return found;
}
