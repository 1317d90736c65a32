#include "trace/coresight/screen.h"

enum {
    MISPREDICTS_SAFELY = 0x010401, /* from this release of OpenCSD on */
};

static void add_atoms(struct screen *screen, unsigned count)
{
    screen->bare_atoms = screen->bare_atoms << count | ((UINT64_C(1) << count) - 1);
}

static void cancel(struct screen *screen, uint32_t count)
{
    screen->bare_atoms = count < 64 ? screen->bare_atoms >> count : 0;
}

/* False if PACKET is a misprediction that may have the decoder remove an address from its queue. */
static bool track_speculation(struct screen *screen, const ocsd_etmv4_i_pkt *packet)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    if (packet_has_atoms(packet)) {
        add_atoms(screen, packet->atom.num);
    } else if (packet_has_address(packet)) {
        screen->bare_atoms &= ~UINT64_C(1);
    } else if (type == ETM4_PKT_I_EXCEPT) {
        screen->bare_atoms <<= 1;
    } else if (type == ETE_PKT_I_TRANS_ST || (type >= ETM4_PKT_I_Q && type <= ETE_PKT_I_SRC_ADDR_L_64IS1)) {
        screen->bare_atoms = 0; /* a cancel may or may not count these */
    } else if (type == ETM4_PKT_I_CANCEL_F1) {
        cancel(screen, packet->cancel_elements);
    } else if (type >= ETM4_PKT_I_CANCEL_F1_MISPRED && type <= ETM4_PKT_I_CANCEL_F3) {
        add_atoms(screen, packet->atom.num);
        cancel(screen, packet->cancel_elements);
        return screen->bare_atoms & 1 || ocsd_get_version() >= MISPREDICTS_SAFELY;
    }
    return true;
}

/* False if PACKET stands where an exception or a Q element must have its address. */
static bool track_addresses(struct screen *screen, const ocsd_etmv4_i_pkt *packet)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    unsigned due = screen->address_due;
    screen->address_due = 0;
    if (due == 1 && type == ETM4_PKT_I_CTXT)
        screen->address_due = 2;
    else if (due)
        return packet_has_address(packet) || type == ETM4_PKT_I_OVERFLOW || type == ETM4_PKT_I_DISCARD;
    else if (type == ETM4_PKT_I_EXCEPT || (type == ETM4_PKT_I_Q && !packet->Q_pkt.addr_present))
        screen->address_due = 1;
    return true;
}

void screen_packet(struct screen *screen, ocsd_etmv4_i_pkt *packet)
{
    if (!track_addresses(screen, packet) || !track_speculation(screen, packet))
        packet->type = ETM4_PKT_I_BAD_SEQUENCE;
}
