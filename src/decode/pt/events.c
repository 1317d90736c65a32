/* Gathers the packets of PTWRITE, power events, PEBS records and event trace. */
#include "decode/pt/decoder.h"

static void await(struct pt_decoder *decoder, enum pt_happening happening, bool fup_is_alone)
{
    bool *alone = &decoder->payloads.fup_is_alone;
    *alone = fup_is_alone || (decoder->state.unbound && *alone);
    decoder->state.unbound |= (uint16_t)happening;
}

bool pt_await_fup(struct pt_decoder *decoder, enum pt_happening happening)
{
    bool follows = pt_peek_packet(decoder, PT_TIMING_TYPES).type == PT_FUP;
    if (follows)
        await(decoder, happening, true);
    return follows;
}

/* Without an address of its own, an event is put where the flow has got to. */
static void emit_or_await(struct pt_decoder *decoder, enum pt_happening happening, bool has_ip)
{
    if (!has_ip || !pt_await_fup(decoder, happening))
        pt_emit(decoder, (struct pt_moment){.happenings = happening,
                                            .from = decoder->state.ip,
                                            .flags = decoder->state.last_flags});
}

static void on_cfe(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    decoder->payloads.cfe = *packet;
    if (packet->has_ip) {
        emit_or_await(decoder, PT_ON_EVENT, true);
    } else if (decoder->state.tracing) {
        /* It shares the FUP of the interrupt that it describes (33.4.2.29). */
        await(decoder, PT_ON_EVENT, false);
    } else {
        decoder->state.last_flags = 0;
        emit_or_await(decoder, PT_ON_EVENT, false);
    }
}

static void on_pebs_packet(struct pt_payloads *payloads, const struct pt_packet *packet)
{
    const unsigned general_registers = 1;
    if (packet->type == PT_BBP) {
        payloads->pebs_group = (uint8_t)packet->payload;
        if (packet->payload == general_registers)
            payloads->pebs_32_bit = packet->detail == 4;
    } else if (payloads->pebs_group < PT_PEBS_GROUPS) {
        payloads->pebs_present[payloads->pebs_group] |= 1U << packet->detail;
        payloads->pebs[payloads->pebs_group][packet->detail] = packet->payload;
    }
}

void pt_on_event_packet(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    struct pt_payloads *payloads = &decoder->payloads;
    switch (packet->type) {
    case PT_PTW:
        payloads->ptwrite = packet->payload;
        emit_or_await(decoder, PT_ON_PTWRITE, packet->has_ip);
        break;
    case PT_MWAIT:
        payloads->mwait = packet->payload;
        await(decoder, PT_ON_MWAIT, true);
        break;
    case PT_PWRE:
        payloads->pwre = packet->payload;
        if (decoder->state.unbound & PT_ON_MWAIT)
            await(decoder, PT_ON_PWRE, true);
        else
            emit_or_await(decoder, PT_ON_PWRE, false);
        break;
    case PT_EXSTOP:
        emit_or_await(decoder, PT_ON_EXSTOP, packet->has_ip);
        break;
    case PT_PWRX:
        payloads->pwrx = packet->payload;
        emit_or_await(decoder, PT_ON_PWRX, false);
        break;
    case PT_BBP:
    case PT_BIP:
        on_pebs_packet(payloads, packet);
        break;
    case PT_BEP:
        emit_or_await(decoder, PT_ON_PEBS, packet->has_ip);
        break;
    case PT_CFE:
        on_cfe(decoder, packet);
        break;
    case PT_EVD:
        if (payloads->event_data_count < PT_MOST_EVENT_DATA)
            payloads->event_data[payloads->event_data_count++] =
                (struct pt_event_data){packet->detail, packet->payload};
        break;
    default:
        break;
    }
}
