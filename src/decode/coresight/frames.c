#include "decode/coresight/frames.h"

static const uint8_t full_sync[4] = {0xff, 0xff, 0xff, 0x7f};

/* Gathers the bytes of one source, to call the sink less often. */
struct gatherer {
    frame_sink *sink;
    void *context;
    unsigned trace_id;
    size_t size;
    uint8_t data[512];
};

static void deliver(struct gatherer *gatherer)
{
    bool is_source = gatherer->trace_id != TRACE_ID_NONE && gatherer->trace_id < 0x70;
    if (gatherer->size && is_source)
        gatherer->sink(gatherer->context, gatherer->trace_id, (struct bytes){gatherer->data, gatherer->size});
    gatherer->size = 0;
}

static void switch_source(struct gatherer *gatherer, unsigned trace_id)
{
    if (trace_id != gatherer->trace_id)
        deliver(gatherer);
    gatherer->trace_id = trace_id;
}

/*
 * An even byte is an ID if its lowest bit is set. The last byte has a bit for each even one: the lowest bit
 * of data, or that an ID takes effect only after the next byte.
 */
static void unpack_frame(struct gatherer *gatherer, const uint8_t *frame)
{
    for (size_t i = 0; i < FRAME_SIZE; i += 2) {
        uint8_t extra = frame[FRAME_SIZE - 1] >> i / 2 & 1;
        bool is_id = frame[i] & 1;
        if (!is_id)
            gatherer->data[gatherer->size++] = frame[i] | extra;
        else if (!extra)
            switch_source(gatherer, frame[i] >> 1);
        if (i + 2 < FRAME_SIZE)
            gatherer->data[gatherer->size++] = frame[i + 1];
        if (is_id && extra)
            switch_source(gatherer, frame[i] >> 1);
    }
}

bool frames_start_with_barrier(struct bytes frames)
{
    return frames.size >= FRAME_SIZE && !memcmp(frames.data, full_sync, sizeof(full_sync));
}

void frames_unpack(struct bytes frames, unsigned *trace_id, frame_sink *sink, void *context)
{
    struct gatherer gatherer = {.sink = sink, .context = context, .trace_id = *trace_id};
    for (size_t offset = 0; offset + FRAME_SIZE <= frames.size; offset += FRAME_SIZE) {
        if (gatherer.size + FRAME_SIZE > sizeof(gatherer.data))
            deliver(&gatherer);
        if (UNLIKELY(frames_start_with_barrier((struct bytes){frames.data + offset, FRAME_SIZE}))) {
            switch_source(&gatherer, TRACE_ID_NONE);
            sink(context, TRACE_ID_BARRIER, (struct bytes){0});
        } else {
            unpack_frame(&gatherer, frames.data + offset);
        }
    }
    deliver(&gatherer);
    *trace_id = gatherer.trace_id;
}

void frames_from_port(struct bytes port, struct text *frames)
{
    const uint8_t *next = port.size ? memmem(port.data, port.size, full_sync, sizeof(full_sync)) : NULL;
    size_t start = frames->size;
    for (size_t left = next ? port.size - (size_t)(next - port.data) : 0; left >= 2; next += 2, left -= 2) {
        /* 0x7f is not a valid ID, so no pair of bytes in a frame starts with 0xff. */
        if (next[0] != 0xff)
            text_add(frames, next, 2);
        else if (next[1] == 0xff) /* a frame starts after this: drop what there is of a broken one */
            frames->size -= (frames->size - start) % FRAME_SIZE;
    }
}
