/* --itrace=q: every address in the trace is an instruction sample, and no code is followed. */
#include "decode/pt/decoder.h"

static void on_tip(struct pt_decoder *decoder, uint64_t ip, bool ends_trace)
{
    struct pt_moment moment = {.happenings = PT_ON_SAMPLE, .from = ip};
    if (ends_trace) {
        decoder->state.tracing = false;
        moment = (struct pt_moment){
            PT_ON_BRANCH, BRANCH_FLAG_BRANCH | BRANCH_FLAG_TRACE_BEGIN | BRANCH_FLAG_TRACE_END, .to = ip};
    }
    if (!ip)
        return;
    pt_jump(decoder, ip);
    if (!ends_trace)
        pt_change_mode(decoder, &moment);
    pt_emit(decoder, moment);
}

static void on_psb(struct pt_decoder *decoder)
{
    uint64_t ip;
    decoder->state.sync = PT_SYNCED;
    if (!pt_read_psb(decoder, &ip))
        return;
    if (ip)
        pt_jump(decoder, ip);
    pt_emit(decoder, (struct pt_moment){.happenings = PT_ON_PSB | (ip ? PT_ON_SAMPLE : 0U), .from = ip});
}

void pt_on_packet_ip_only(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_TNT:
        break;
    case PT_TIP:
    case PT_TIP_PGD:
        on_tip(decoder, pt_packet_ip(decoder, packet), packet->type == PT_TIP_PGD);
        break;
    case PT_FUP: {
        uint64_t ip = pt_packet_ip(decoder, packet);
        if (ip) {
            pt_jump(decoder, ip);
            pt_bind_fup(decoder, (struct pt_moment){.happenings = PT_ON_SAMPLE});
        }
        break;
    }
    case PT_PSB:
        on_psb(decoder);
        break;
    default:
        pt_on_packet(decoder, packet);
    }
}
