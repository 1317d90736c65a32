/* The samples that Intel PT's own events become. */
#include "decode/pt/decoder.h"

/* Raw data, which in a record follows a size of 32 bits. */
struct raw {
    uint32_t padding;
    uint32_t word;
    union {
        uint64_t value;
        struct pt_event_data data[PT_MOST_EVENT_DATA];
    };
};

void pt_add_sample(struct pt_decoder *decoder, const struct sample *sample)
{
    struct flow_event event = {
        .from = sample->ip,
        .to = sample->addr,
        .sample = arena_copy(&decoder->batch->arena, sample, sizeof(*sample)),
    };
    flow_add_event(decoder->batch, pt_item(decoder, FLOW_SYNTH, sample->flags), &event);
    decoder->run_open = false;
}

/* Fills RAW and returns how many bytes follow its first word. */
static size_t describe(const struct pt_decoder *decoder, const struct pt_moment *moment, enum pt_synth kind,
                       struct raw *raw)
{
    const struct pt_payloads *payloads = &decoder->payloads;
    const struct pt_state *state = &decoder->state;
    const struct pt_config *config = &decoder->trace->config;
    bool branches = moment->happenings & PT_ON_BRANCH;
    switch (kind) {
    case PT_SYNTH_PTWRITE:
        raw->word = moment->exact_ip;
        raw->value = payloads->ptwrite;
        break;
    case PT_SYNTH_MWAIT:
        raw->value = payloads->mwait;
        break;
    case PT_SYNTH_PWRE:
        raw->value = payloads->pwre;
        break;
    case PT_SYNTH_EXSTOP:
        raw->word = moment->exact_ip;
        return 0;
    case PT_SYNTH_PWRX:
        raw->value = payloads->pwrx;
        break;
    case PT_SYNTH_CBR:
        raw->word = state->clock.cbr | config->base_ratio << 16;
        raw->value = (uint32_t)(pt_clock_ratio(&state->clock) * config->bus_khz);
        break;
    case PT_SYNTH_PSB:
        raw->value = state->psb_offset;
        break;
    case PT_SYNTH_EVENT:
        raw->word = (uint32_t)(payloads->cfe.detail | (uint32_t)moment->exact_ip << 7 |
                               payloads->cfe.payload << 8 | payloads->event_data_count << 16);
        memcpy(raw->data, payloads->event_data, payloads->event_data_count * sizeof(raw->data[0]));
        return payloads->event_data_count * sizeof(raw->data[0]);
    default:
        raw->word = (uint32_t)state->mode.interruptible | (uint32_t)branches << 1;
        raw->value = branches ? moment->to : 0;
    }
    return sizeof(raw->value);
}

static void add(struct pt_decoder *decoder, const struct pt_moment *moment, uint32_t flags,
                enum pt_synth kind)
{
    /* An address of 0 means the start of the trace only in a branch. */
    if (kind == PT_SYNTH_PSB || (!moment->from && kind != PT_SYNTH_IFLAG))
        flags = 0;
    struct flow_item item = pt_item(decoder, FLOW_SYNTH, flags);
    struct sample sample = flow_sample(decoder->trace->setup->machine, decoder->trace->synth_events[kind],
                                       &item, moment->from, moment->to);
    struct raw raw = {0};
    size_t size = sizeof(raw.word) + describe(decoder, moment, kind, &raw);
    const uint8_t *copy = arena_copy(&decoder->batch->arena, &raw, sizeof(raw.padding) + size);
    sample.raw = (struct bytes){copy + sizeof(raw.padding), size};
    pt_add_sample(decoder, &sample);
}

void pt_add_synth(struct pt_decoder *decoder, const struct pt_moment *moment, uint32_t flags, uint32_t which)
{
    static const struct {
        enum pt_happening happening;
        enum pt_synth kind;
    } kinds[] = {
        {PT_ON_EVENT, PT_SYNTH_EVENT},   {PT_ON_IFLAG, PT_SYNTH_IFLAG}, {PT_ON_PSB, PT_SYNTH_PSB},
        {PT_ON_CBR, PT_SYNTH_CBR},       {PT_ON_MWAIT, PT_SYNTH_MWAIT}, {PT_ON_PWRE, PT_SYNTH_PWRE},
        {PT_ON_EXSTOP, PT_SYNTH_EXSTOP}, {PT_ON_PWRX, PT_SYNTH_PWRX},   {PT_ON_PTWRITE, PT_SYNTH_PTWRITE},
    };
    which &= moment->happenings;
    if ((which & PT_ON_PEBS) && decoder->trace->pebs_event)
        pt_add_pebs(decoder, moment);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if ((which & kinds[i].happening) && decoder->trace->synth_events[kinds[i].kind])
            add(decoder, moment, flags, kinds[i].kind);
}
