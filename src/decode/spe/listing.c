#include "decode/spe/listing.h"

#include "decode/spe/packet.h"

#include <inttypes.h>

enum {
    BYTES_IN_A_LINE = 16,
};

/* WORD is shown for the payloads whose bits in MASK equal VALUE. The length of a vector follows EVLEN. */
struct payload_word {
    uint32_t mask, value;
    const char *word;
};

static void add_words(struct text *out, uint64_t payload, const struct payload_word *words)
{
    for (; words->word; words++) {
        if ((payload & words->mask) != words->value)
            continue;
        text_add_string(out, words->word);
        if (strcmp(words->word, " EVLEN ") == 0)
            text_add_unsigned(out, 32U << (payload >> 4 & 7), 0);
    }
}

static void add_events(struct text *out, uint64_t events)
{
    static const char *const names[] = {
        "EXCEPTION-GEN",
        "RETIRED",
        "L1D-ACCESS",
        "L1D-REFILL",
        "TLB-ACCESS",
        "TLB-REFILL",
        "NOT-TAKEN",
        "MISPRED",
        "LLC-ACCESS",
        "LLC-REFILL",
        "REMOTE-ACCESS",
        "ALIGNMENT",
        [17] = "SVE-PARTIAL-PRED",
        "SVE-EMPTY-PRED",
    };
    text_add_string(out, "EV");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (names[i] && events >> i & 1) {
            text_add_char(out, ' ');
            text_add_string(out, names[i]);
        }
    }
}

static void add_operation(struct text *out, struct spe_packet packet)
{
    static const struct payload_word vector[] = {
        {0, 0, "SVE-OTHER"}, {0, 0, " EVLEN "}, {2, 2, " FP"}, {4, 4, " PRED"}, {0}};
    static const struct payload_word other[] = {{1, 0, "OTHER INSN-OTHER"}, {1, 1, "OTHER COND-SELECT"}, {0}};
    static const struct payload_word memory[] = {
        {0x01, 0x00, "LD"},       {0x01, 0x01, "ST"},
        {0xe6, 0x06, " AT"},      {0xea, 0x0a, " EXCL"},
        {0xf2, 0x12, " AR"},      {0xfe, 0x00, " GP-REG"},
        {0xfe, 0x04, " SIMD-FP"}, {0xfe, 0x10, " UNSPEC-REG"},
        {0xfe, 0x14, " MTE-TAG"}, {0xfe, 0x20, " MEMCPY"},
        {0xff, 0x25, " MEMSET"},  {0xfe, 0x30, " NV-SYSREG"},
        {0x0a, 0x08, " EVLEN "},  {0x0e, 0x0c, " PRED"},
        {0x8a, 0x88, " SG"},      {0},
    };
    static const struct payload_word branch[] = {
        {0, 0, "B"},
        {1, 1, " COND"},
        {2, 2, " IND"},
        {4, 4, " GCS"},
        {0x18, 0x08, " CR-BL"},
        {0x18, 0x10, " CR-RET"},
        {0x18, 0x18, " CR-NON-BL-RET"},
        {0},
    };
    if (packet.index == SPE_OPERATION_OTHER)
        add_words(out, packet.payload, (packet.payload & 0x89) == 0x08 ? vector : other);
    else if (packet.index <= SPE_OPERATION_BRANCH)
        add_words(out, packet.payload, packet.index == SPE_OPERATION_MEMORY ? memory : branch);
    else
        text_printf(out, "OP-TYPE 0x%" PRIx64 " (%u)", packet.payload, packet.index);
}

static void add_address(struct text *out, struct spe_packet packet)
{
    static const char *const names[] = {"PC", "TGT", "VA", "PA", "PBT"};
    uint64_t payload = packet.payload;
    if (packet.index >= ARRAY_SIZE(names)) {
        text_printf(out, "ADDR 0x%" PRIx64 " (%u)", payload, packet.index);
        return;
    }
    text_add_string(out, names[packet.index]);
    text_add_string(out, " 0x");
    text_add_hex(out, packet.index == SPE_ADDRESS_VIRTUAL ? payload : spe_address_bits(payload), 0);
    if (packet.index == SPE_ADDRESS_PHYSICAL)
        text_printf(out, " ns=%d ch=%u pat=%x", spe_is_nonsecure(payload), (unsigned)(payload >> 62 & 1),
                    (unsigned)(payload >> 56 & 15));
    else if (packet.index != SPE_ADDRESS_VIRTUAL)
        text_printf(out, " el%u ns=%d", spe_exception_level(payload), spe_is_nonsecure(payload));
}

static void add_meaning(struct text *out, struct spe_packet packet)
{
    static const char *const latencies[] = {" TOT", " ISSUE", " XLAT"};
    static const char *const names[] = {
        [SPE_BAD] = "Bad packet!",
        [SPE_PADDING] = "PAD",
        [SPE_END] = "END",
        [SPE_TIMESTAMP] = "TS ",
        [SPE_COUNTER] = "LAT ",
        [SPE_CONTEXT] = "CONTEXT ",
        [SPE_DATA_SOURCE] = "DATA-SOURCE ",
    };
    text_add_string(out, names[packet.kind] ? names[packet.kind] : "");
    if (packet.kind == SPE_TIMESTAMP || packet.kind == SPE_DATA_SOURCE || packet.kind == SPE_COUNTER)
        text_add_signed(out, (int64_t)packet.payload, 0);
    if (packet.kind == SPE_COUNTER)
        text_add_string(out, packet.index < ARRAY_SIZE(latencies) ? latencies[packet.index] : " ");
    else if (packet.kind == SPE_CONTEXT)
        text_printf(out, "0x%" PRIx64 " el%u", packet.payload, packet.index + 1);
    else if (packet.kind == SPE_ADDRESS)
        add_address(out, packet);
    else if (packet.kind == SPE_OPERATION)
        add_operation(out, packet);
    else if (packet.kind == SPE_EVENTS)
        add_events(out, packet.payload);
}

void spe_list_packets(struct bytes buffer, struct text *out)
{
    text_printf(out, ".\n. ... ARM SPE data: size %#zx bytes\n", buffer.size);
    for (size_t offset = 0, size; offset < buffer.size; offset += size) {
        struct bytes rest = {buffer.data + offset, buffer.size - offset};
        struct reader reader = spe_reader(rest);
        struct spe_packet packet = spe_read_packet(&reader, buffer.data);
        size = packet.kind == SPE_BAD ? 1 : rest.size - reader_left(&reader);
        while (packet.kind == SPE_PADDING && size < MIN(rest.size, BYTES_IN_A_LINE) && !rest.data[size])
            size++;
        text_add_string(out, ".  ");
        text_add_zero_padded_hex(out, offset, 8);
        text_add_string(out, ": ");
        for (size_t i = 0; i < size; i++) {
            text_add_char(out, ' ');
            text_add_zero_padded_hex(out, rest.data[i], 2);
        }
        text_fill(out, ' ', 3 * (BYTES_IN_A_LINE - (ptrdiff_t)size));
        text_add_char(out, ' ');
        add_meaning(out, packet);
        text_add_char(out, '\n');
    }
}
