#include "flow/probe.h"

enum {
    SHORTEST_WARM_UP = 4 << 10,
    /* Decoders that still differ after this much trace most likely never agree. */
    LONGEST_WARM_UP = 4 << 20,
};

static const struct decoder_ops *ops_of(const struct decoding *decoding)
{
    return decoding->source->ops->decoder;
}

uint64_t probe_start(const struct decoding *decoding, const void *decoder, uint64_t offset, uint64_t distance)
{
    return offset > distance ? ops_of(decoding)->previous_sync(decoder, offset - distance) : 0;
}

static bool shows_flow(const struct flow_batch *batch)
{
    vec_for_each (item, &batch->items)
        if (item->kind == FLOW_BRANCH || (item->kind == FLOW_RUN && item->run.count))
            return true;
    return false;
}

bool probe_warm_up(const struct decoding *decoding, void *decoder, uint64_t end, unsigned thread,
                   struct flow_batch *scratch)
{
    const struct decoder_ops *ops = ops_of(decoding);
    const struct decode_goal goal = {scratch, end, BATCH_STEPS, thread, .ahead = true};
    bool followed = false;
    for (enum decode_status status = DECODE_MORE; status == DECODE_MORE && ops->offset(decoder) < end;) {
        status = ops->decode(decoder, &goal);
        followed = followed || shows_flow(scratch);
        flow_batch_clear(scratch);
    }
    return followed;
}

void *probe_restore(const struct decoding *decoding, size_t stream, uint64_t offset, struct bytes known)
{
    const struct decoder_ops *ops = ops_of(decoding);
    CLEANUP(flow_batch_free) struct flow_batch scratch = {0};
    CLEANUP(text_free) struct text state = {0};
    CLEANUP(text_free) struct text nearer = {0};
    uint64_t distance = MAX(decoding->warm_up, SHORTEST_WARM_UP);
    for (unsigned round = 0; distance <= LONGEST_WARM_UP; round++) {
        void *decoder = ops->create(decoding, stream);
        uint64_t start = probe_start(decoding, decoder, offset, distance);
        bool started = !start || ops->seek(decoder, NULL, start, round);
        bool followed = started && probe_warm_up(decoding, decoder, offset, 0, &scratch);
        bool arrived = started && ops->offset(decoder) == offset;
        state.size = 0;
        if (!followed || !ops->save(decoder, &state))
            state.size = 0;
        if (arrived && (!start || (state.size && bytes_equal(text_bytes(&state),
                                                             known.size ? known : text_bytes(&nearer)))))
            return decoder;
        ops->destroy(decoder);
        if (!arrived)
            break;
        nearer.size = 0;
        text_add(&nearer, state.data, state.size);
        distance = (offset - start) * 3 / 2 + 1;
    }
    return NULL;
}
