#include "session/skip.h"

#include "flow/pt_synth.h"

#include <string.h>

enum {
    /* The frequency is shown when so few samples are left to skip, in order to come first. */
    FREQUENCY_LEAD = 4,
};

static bool tells_frequency(const struct sample *sample)
{
    return sample->event->attr.type == PERF_TYPE_SYNTH && sample->event->attr.config == PT_SYNTH_CBR;
}

static int64_t stream_of(const struct sample *sample)
{
    return sample->cpu >= 0 ? sample->cpu : -1 - (int64_t)sample->tid;
}

/* Moves what is held for SAMPLE's stream to `released`. False if there is nothing. */
static bool take_held(struct skip *skip, const struct sample *sample)
{
    vec_for_each (held, &skip->held) {
        if (held->stream == stream_of(sample)) {
            skip->released = *held;
            *held = skip->held.items[--skip->held.count];
            return true;
        }
    }
    return false;
}

bool skip_release(struct skip *skip, const struct sample *next, struct sample *frequency)
{
    if (skip->left > FREQUENCY_LEAD || !take_held(skip, next) || tells_frequency(next))
        return false;
    *frequency = *next;
    frequency->event = skip->released.event;
    frequency->raw = (struct bytes){skip->released.raw, sizeof(skip->released.raw)};
    frequency->period = 1;
    frequency->instruction_count = frequency->cycle_count = 0;
    return true;
}

bool skip_drops(struct skip *skip, const struct sample *sample)
{
    if (!tells_frequency(sample))
        return skip->left && skip->left--;
    if (skip->left <= FREQUENCY_LEAD)
        return false;
    struct held_frequency held = {sample->event, stream_of(sample)};
    memcpy(held.raw, sample->raw.data, MIN(sample->raw.size, sizeof(held.raw)));
    take_held(skip, sample);
    vec_push(&skip->held, held);
    return true;
}

void skip_free(struct skip *skip)
{
    vec_free(&skip->held);
}
