#include "decode/coresight/packet_guard.h"

#include "decode/coresight/opencsd.h"

enum {
    MISPREDICTS_SAFELY = 0x010401, /* from this release of OpenCSD on */
};

static void add_atoms(struct packet_guard *guard, unsigned count)
{
    guard->bare_atoms = guard->bare_atoms << count | ((UINT64_C(1) << count) - 1);
}

static void cancel(struct packet_guard *guard, uint32_t count)
{
    guard->bare_atoms = count < 64 ? guard->bare_atoms >> count : 0;
}

/* False if PACKET is a misprediction that may have the decoder remove an address from its queue. */
static bool track_speculation(struct packet_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    if (packet_has_atoms(packet)) {
        add_atoms(guard, packet->atom.num);
    } else if (packet_has_address(packet)) {
        guard->bare_atoms &= ~UINT64_C(1);
    } else if (type == ETM4_PKT_I_EXCEPT) {
        guard->bare_atoms <<= 1;
    } else if (type == ETE_PKT_I_TRANS_ST || (type >= ETM4_PKT_I_Q && type <= ETE_PKT_I_SRC_ADDR_L_64IS1)) {
        guard->bare_atoms = 0; /* a cancel may or may not count these */
    } else if (type == ETM4_PKT_I_CANCEL_F1) {
        cancel(guard, packet->cancel_elements);
    } else if (type >= ETM4_PKT_I_CANCEL_F1_MISPRED && type <= ETM4_PKT_I_CANCEL_F3) {
        add_atoms(guard, packet->atom.num);
        cancel(guard, packet->cancel_elements);
        return guard->bare_atoms & 1 || opencsd.get_version() >= MISPREDICTS_SAFELY;
    }
    return true;
}

/* False if PACKET stands where an exception or a Q element must have its address. */
static bool track_addresses(struct packet_guard *guard, const ocsd_etmv4_i_pkt *packet)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    unsigned due = guard->address_due;
    guard->address_due = 0;
    if (due == 1 && type == ETM4_PKT_I_CTXT)
        guard->address_due = 2;
    else if (due)
        return packet_has_address(packet) || type == ETM4_PKT_I_OVERFLOW || type == ETM4_PKT_I_DISCARD;
    else if (type == ETM4_PKT_I_EXCEPT || (type == ETM4_PKT_I_Q && !packet->Q_pkt.addr_present))
        guard->address_due = 1;
    return true;
}

void packet_guard_admit(struct packet_guard *guard, ocsd_etmv4_i_pkt *packet)
{
    if (!track_addresses(guard, packet) || !track_speculation(guard, packet))
        packet->type = ETM4_PKT_I_BAD_SEQUENCE;
}
