#include "decode/coresight/history.h"

#include "base/hashmap.h"

static bool synchronises(const struct etm_config *etm, const void *packet)
{
    if (etm->protocol == PROTOCOL_PTM)
        return ((const ocsd_ptm_pkt *)packet)->type == PTM_PKT_I_SYNC;
    if (etm->protocol != PROTOCOL_ETM3)
        return ((const ocsd_etmv4_i_pkt *)packet)->type == ETM4_PKT_I_TRACE_INFO;
    ocsd_etmv3_pkt_type type = ((const ocsd_etmv3_pkt *)packet)->type;
    return type == ETM3_PKT_I_SYNC || type == ETM3_PKT_I_SYNC_CYCLE;
}

void history_add_packet(struct decoder_history *history, const struct etm_config *etm, const void *packet)
{
    history->packets++;
    if (!synchronises(etm, packet))
        return;
    history->synchronised = true;
    history->packets = history->ranges = history->path = 0;
}

void history_add_element(struct decoder_history *history, const ocsd_generic_trace_elem *element)
{
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
        history->ranges++;
        history->path = hash_u64(hash_u64(history->path + element->st_addr) + element->en_addr * 2 +
                                 element->last_instr_exec);
    } else if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP) {
        history->timestamp = element->timestamp;
    } else if (element->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT) {
        history->context = element->context;
    }
}

bool history_describe(const struct decoder_history *history, struct text *out)
{
    DESCRIBE(out, history->packets, history->ranges, history->path, history->timestamp);
    context_describe(&history->context, out);
    return history->synchronised && history->ranges;
}
