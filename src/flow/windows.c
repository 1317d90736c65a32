#include "flow/windows.h"

#include "base/search.h"
#include "flow/probe.h"

enum {
    /* It spans several sync points, so that one damaged time cannot mislead. */
    PROBE_SIZE = 16 << 10,
    SPOT_CHECKS = 16,
};

struct prober {
    const struct decoding *decoding;
    const struct decoder_ops *ops;
    size_t stream;
    const void *decoder;
};

static uint64_t probe_offset(const struct prober *prober, size_t number)
{
    return prober->ops->next_sync(prober->decoder, (uint64_t)number * PROBE_SIZE);
}

/* The least and the greatest time in a part of the stream; or all times, if it tells of none. */
static struct time_range times_at(const struct prober *prober, size_t number)
{
    const struct decoder_ops *ops = prober->ops;
    CLEANUP(flow_batch_free) struct flow_batch batch = {0};
    const struct decode_goal goal = {&batch, probe_offset(prober, number + 1), BATCH_STEPS, .ahead = true};
    struct time_range seen = {UINT64_MAX, 0};
    void *decoder = ops->create(prober->decoding, prober->stream);
    bool more = ops->seek(decoder, NULL, probe_offset(prober, number), 0);
    while (more && ops->offset(decoder) < goal.end) {
        more = ops->decode(decoder, &goal) == DECODE_MORE;
        vec_for_each (item, &batch.items)
            if (item->time)
                seen = (struct time_range){MIN(seen.start, item->time), MAX(seen.end, item->time)};
        flow_batch_clear(&batch);
    }
    ops->destroy(decoder);
    return seen.end ? seen : (struct time_range){0, UINT64_MAX};
}

/* The first probe from FIRST on that has only times after TIME, or END. */
static size_t first_later(const struct prober *prober, size_t first, size_t end, uint64_t time)
{
    return first + partition_point(i, end - first, times_at(prober, first + i).start <= time);
}

/* Looks at some of the COUNT probes, spread evenly. */
static bool times_go_back(const struct prober *prober, size_t count)
{
    uint64_t latest = 0;
    for (size_t number = 0; number < count; number += count / SPOT_CHECKS + 1) {
        struct time_range seen = times_at(prober, number);
        if (seen.end < latest)
            return true;
        latest = MAX(latest, seen.start);
    }
    return false;
}

void windows_find(const struct decoding *decoding, size_t stream, const void *decoder,
                  stream_windows *windows)
{
    const struct prober prober = {decoding, decoding->source->ops->decoder, stream, decoder};
    uint64_t size = decoding->source->streams.items[stream].size;
    size_t count = (size_t)(size / PROBE_SIZE);
    if (times_go_back(&prober, count)) {
        vec_push(windows, (struct stream_window){0, UINT64_MAX});
        return;
    }
    for (const struct time_range *range = decoding->ranges; range < decoding->ranges + decoding->range_count;
         range++) {
        size_t before = partition_point(i, count, times_at(&prober, i).end < range->start);
        size_t after = first_later(&prober, before, count, range->end);
        /* What follows a time stamp may be dated from the one before, which a probe has not seen. */
        if (after < count)
            after = first_later(&prober, after + 1, count, times_at(&prober, after).end);
        uint64_t end = after < count ? probe_offset(&prober, after + 1) : size;
        struct stream_window window = {before ? probe_offset(&prober, before - 1) : 0,
                                       end < size ? end : UINT64_MAX};
        for (; windows->count && vec_last(windows)->end >= window.start; windows->count--)
            window = (struct stream_window){MIN(window.start, vec_last(windows)->start),
                                            MAX(window.end, vec_last(windows)->end)};
        vec_push(windows, window);
    }
}
