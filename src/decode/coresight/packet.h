/* Kinds of ETMv4 and ETE packets, as OpenCSD reports them. */
#pragma once

#include "base/util.h"

#include <opencsd/c_api/opencsd_c_api.h>

/* The type of a packet is the lowest of its headers. OpenCSD has a name for this one from 1.4 on. */
#define ETE_INSTRUMENTATION 0x09

static inline bool packet_has_atoms(const ocsd_etmv4_i_pkt *packet)
{
    return packet->type >= ETM4_PKT_I_ATOM_F6 && packet->type <= ETM4_PKT_I_ATOM_F3;
}

static inline bool packet_has_context(const ocsd_etmv4_i_pkt *packet)
{
    return packet->type >= ETM4_PKT_I_CTXT && packet->type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1;
}

/* The address of a target, not that of a Q or source address packet. */
static inline bool packet_has_address(const ocsd_etmv4_i_pkt *packet)
{
    return (packet_has_context(packet) && packet->type != ETM4_PKT_I_CTXT) ||
           (packet->type >= ETM4_PKT_I_ADDR_MATCH && packet->type <= ETM4_PKT_I_ADDR_L_64IS1);
}
