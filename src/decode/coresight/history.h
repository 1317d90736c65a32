/*
 * The state of OpenCSD's own decoders cannot be seen. But every protocol starts afresh at a synchronisation
 * point, so two of them go on alike if they have taken the same path since the same such point.
 */
#pragma once

#include "decode/coresight/config.h"
#include "decode/coresight/state.h"

#include <opencsd/c_api/opencsd_c_api.h>

/* A zeroed one has seen nothing. */
struct decoder_history {
    bool synchronised;
    uint64_t packets, ranges, path; /* since then; the last is a hash */
    /* These outlast a synchronisation point. */
    uint64_t timestamp;
    ocsd_pe_context context;
};

void history_add_packet(struct decoder_history *history, const struct etm_config *etm, const void *packet);
void history_add_element(struct decoder_history *history, const ocsd_generic_trace_elem *element);

/* False if it does not yet stand for the decoder's state. */
bool history_describe(const struct decoder_history *history, struct text *out);

static inline void context_describe(const ocsd_pe_context *context, struct text *out)
{
    DESCRIBE(out, context->security_level, (uint64_t)context->exception_level, context->ctxt_id_valid,
             context->ctxt_id_valid ? context->context_id : 0, context->vmid_valid,
             context->vmid_valid ? context->vmid : 0);
}
