/* The packet parser against libipt's, and the searches in raw trace against plain loops. */

/* libipt uses the same name for another structure. */
#define pt_packet libipt_packet
#include <intel-pt.h>
#undef pt_packet

#include "base/alloc.h"
#include "decode/pt/packet.h"
#include "decode/pt/scan.h"
#include "support/test.h"

#include <stdlib.h>

#define PSB "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"

static struct pt_packet parse(const void *start, size_t size)
{
    return pt_read_packet(&(struct pt_cursor){start, (const uint8_t *)start + size});
}

/* What our parser should make of THEIRS. *KNOWN has the bits of the payload that libipt keeps. */
static struct pt_packet translate(const struct libipt_packet *theirs, uint64_t *known)
{
    static const uint8_t types[] = {
        [ppt_pad] = PT_PAD,         [ppt_psb] = PT_PSB,   [ppt_psbend] = PT_PSBEND,
        [ppt_fup] = PT_FUP,         [ppt_tip] = PT_TIP,   [ppt_tip_pge] = PT_TIP_PGE,
        [ppt_tip_pgd] = PT_TIP_PGD, [ppt_tnt_8] = PT_TNT, [ppt_tnt_64] = PT_TNT,
        [ppt_mode] = PT_MODE_EXEC,  [ppt_pip] = PT_PIP,   [ppt_vmcs] = PT_VMCS,
        [ppt_cbr] = PT_CBR,         [ppt_tsc] = PT_TSC,   [ppt_tma] = PT_TMA,
        [ppt_mtc] = PT_MTC,         [ppt_cyc] = PT_CYC,   [ppt_stop] = PT_STOP,
        [ppt_ovf] = PT_OVF,         [ppt_mnt] = PT_MNT,   [ppt_exstop] = PT_EXSTOP,
        [ppt_mwait] = PT_MWAIT,     [ppt_pwre] = PT_PWRE, [ppt_pwrx] = PT_PWRX,
        [ppt_ptw] = PT_PTW,
    };
    const __typeof__(theirs->payload) *said = &theirs->payload;
    struct pt_packet ours = {.type = types[theirs->type], .size = theirs->size};
    *known = UINT64_MAX;
    switch (ours.type) {
    case PT_TNT:
        ours.payload = (said->tnt.payload << 1 | 1) << (63 - said->tnt.bit_size);
        break;
    case PT_TIP ... PT_FUP:
        ours.payload = said->ip.ip;
        ours.detail = (uint16_t)said->ip.ipc;
        break;
    case PT_MODE_EXEC:
        ours.type = said->mode.leaf == pt_mol_tsx ? PT_MODE_TSX : PT_MODE_EXEC;
        ours.payload = ours.type == PT_MODE_TSX ? said->mode.bits.tsx.intx + 2U * said->mode.bits.tsx.abrt
                                                : said->mode.bits.exec.csl + 2U * said->mode.bits.exec.csd;
        *known = 3;
        break;
    case PT_PIP:
        ours.payload = said->pip.cr3 >> 4 | said->pip.nr;
        break;
    case PT_VMCS:
        ours.payload = said->vmcs.base >> 12;
        break;
    case PT_CBR:
        ours.payload = said->cbr.ratio;
        *known = 0xff;
        break;
    case PT_TSC:
        ours.payload = said->tsc.tsc;
        break;
    case PT_TMA:
        ours.payload = said->tma.ctc;
        ours.detail = said->tma.fc;
        break;
    case PT_MTC:
        ours.payload = said->mtc.ctc;
        break;
    case PT_CYC:
        ours.payload = said->cyc.value;
        break;
    case PT_MNT:
        ours.payload = said->mnt.payload;
        break;
    case PT_EXSTOP:
        ours.has_ip = said->exstop.ip;
        break;
    case PT_MWAIT:
        ours.payload = (uint64_t)said->mwait.ext << 32 | said->mwait.hints;
        break;
    case PT_PWRE:
        ours.payload = (uint64_t)said->pwre.state << 12 | (uint64_t)said->pwre.sub_state << 8;
        *known = 0xff00;
        break;
    case PT_PWRX:
        ours.payload = said->pwrx.deepest + 0x10U * said->pwrx.last + 0x100U * said->pwrx.interrupt +
                       0x400U * said->pwrx.store + 0x800U * said->pwrx.autonomous;
        *known = 0xdff;
        break;
    case PT_PTW:
        ours.payload = said->ptw.payload;
        ours.has_ip = said->ptw.ip;
        break;
    default:
        break;
    }
    return ours;
}

static void expect_packet(struct pt_packet got, struct pt_packet want)
{
    assert_int_equal(got.type, want.type);
    assert_int_equal(got.size, want.size);
    assert_int_equal(got.payload, want.payload);
    assert_int_equal(got.detail, want.detail);
    assert_int_equal(got.has_ip, want.has_ip);
}

/* Holds our parser against libipt's on DATA, and returns the type of the packet. */
static enum pt_type compare(uint8_t *data, size_t size)
{
    struct pt_config config = {.size = sizeof(config), .begin = data, .end = data + size};
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    struct libipt_packet theirs;
    assert_int_equal(pt_pkt_sync_set(decoder, 0), 0);
    int status = pt_pkt_next(decoder, &theirs, sizeof(theirs));
    pt_pkt_free_decoder(decoder);

    struct pt_packet ours = parse(data, size);
    /* libipt 2.0 lacks the newest packets, and refuses reserved bits in TMA and a tenth byte in CYC. */
    bool lenient = ours.type >= PT_BBP || ours.type == PT_TMA || (ours.type == PT_CYC && ours.size == 10);
    if (status < 0 ? lenient : theirs.type > ppt_ptw)
        return PT_BAD;
    uint64_t known = 0;
    struct pt_packet want = status < 0 ? (struct pt_packet){.size = 1} : translate(&theirs, &known);
    /* Both bits of a MODE packet at once are reserved, which libipt finds only later. */
    if ((want.type == PT_MODE_EXEC || want.type == PT_MODE_TSX) && want.payload == 3)
        want = (struct pt_packet){.size = 1};
    ours.payload &= known;
    expect_packet(ours, want);
    for (size_t shorter = 1; shorter < ours.size; shorter++)
        assert_int_equal(parse(data, shorter).type, PT_BAD);
    return ours.type;
}

TEST(every_header_is_read_as_libipt_reads_it)
{
    uint64_t seed = 1, seen = 0;
    uint8_t data[PT_PSB_SIZE];
    for (unsigned header = 0; header < 0x10000; header++) {
        for (int tries = header >> 8 == 2 ? 32 : 1; tries > 0; tries--) {
            for (size_t i = 2; i < sizeof(data); i++)
                data[i] = (uint8_t)random_next(&seed);
            if (tries == 2)
                memcpy(data, PSB, sizeof(data));
            if (tries == 3)
                data[2] = 0x88; /* MNT */
            if (tries == 4)
                data[4] = 0, data[6] = 1; /* TMA */
            data[0] = (uint8_t)(header >> 8);
            data[1] = (uint8_t)header;
            seen |= PT_TYPE_BIT(compare(data, sizeof(data)));
        }
    }
    assert_int_equal(seen, PT_TYPE_BIT(PT_BBP) - 1);
}

TEST(the_newest_packets_are_read_as_the_manual_describes_them)
{
    static const char data[] = "\x02\x63\x84"
                               "\x0c\x01\x02\x03\x04"
                               "\x59\x07"
                               "\x02\x63\x01"
                               "\xfc\x01\x02\x03\x04\x05\x06\x07\x08"
                               "\x02\xb3"
                               "\x0c"
                               "\x02\x13\x81\x0e"
                               "\x02\x53\x02\x01\x02\x03\x04\x05\x06\x07\x08";
    static const struct pt_packet packets[] = {
        {4, 4, PT_BBP, 3},
        {0x04030201, 1, PT_BIP, 5},
        {7, 0, PT_MTC, 2},
        {1, 8, PT_BBP, 3},
        {0x0807060504030201, 31, PT_BIP, 9},
        {0, 0, PT_BEP, 2, true},
        {UINT64_C(5) << 61, 0, PT_TNT, 1}, /* outside a block, the same byte as the first BIP */
        {14, 1, PT_CFE, 4, true},
        {0x0807060504030201, 2, PT_EVD, 11},
        {0, 0, PT_END},
    };
    struct pt_cursor cursor = {(const uint8_t *)data, (const uint8_t *)data + sizeof(data) - 1};
    for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
        expect_packet(pt_read_packet(&cursor), packets[i]);
}

TEST(addresses_are_expanded_against_the_last_one)
{
    const uint64_t last = 0x1122334455667788, payload = 0xaabbccddeeff0011;
    assert_int_equal(pt_expand_ip(PT_IP_LOW_16, payload, last), 0x1122334455660011);
    assert_int_equal(pt_expand_ip(PT_IP_LOW_32, payload, last), 0x11223344eeff0011);
    assert_int_equal(pt_expand_ip(PT_IP_LOW_48, payload, last), 0x1122ccddeeff0011);
    assert_int_equal(pt_expand_ip(PT_IP_SIGNED_48, payload, last), 0xffffccddeeff0011);
    assert_int_equal(pt_expand_ip(PT_IP_SIGNED_48, 0xaabb7cddeeff0011, last), 0x7cddeeff0011);
    assert_int_equal(pt_expand_ip(PT_IP_FULL, payload, last), payload);
}

static void check_searches(const uint8_t *start, const uint8_t *end)
{
    const uint8_t *first = end, *last = NULL, *data = start;
    for (const uint8_t *at = start; end - at >= PT_PSB_SIZE; at++) {
        if (memcmp(at, PSB, PT_PSB_SIZE) == 0) {
            first = MIN(first, at);
            last = at;
        }
    }
    size_t pairs = 0;
    while (end - first >= (ptrdiff_t)(2 * pairs + 2) && memcmp(first + 2 * pairs, PSB, 2) == 0)
        pairs++;
    first += pairs < PT_PSB_SIZE ? 2 * pairs % PT_PSB_SIZE : 0;
    while (data < end && !*data)
        data++;
    assert_ptr_equal(pt_find_psb(start, end), first);
    assert_ptr_equal(pt_find_psb_portable(start, end), first);
    assert_ptr_equal(pt_find_last_psb(start, end), last);
    assert_ptr_equal(pt_skip_padding(start, end), data);
    assert_ptr_equal(pt_skip_padding_portable(start, end), data);
}

TEST(vector_and_portable_searches_find_the_same)
{
    uint64_t seed = 2;
    for (int round = 0; round < 400; round++) {
        /* Of its exact size, so that a sanitizer sees any read past the end. */
        size_t size = 1 + random_below(&seed, 300);
        uint8_t *data = xcalloc(size, 1);
        for (uint32_t pieces = random_below(&seed, 5); pieces > 0; pieces--) {
            size_t at = random_below(&seed, (uint32_t)size), length = 10 + random_below(&seed, 11);
            memcpy(data + at, PSB PSB, MIN(length, size - at));
        }
        for (size_t start = 0; start <= MIN(size, 40); start++)
            check_searches(data + start, data + size);
        free(data);
    }
}

/* Mostly packets of the kinds in FIRST_BYTES, with MTC payloads that mostly count up. */
static uint8_t *make_packets(uint64_t *seed, const char *first_bytes, uint32_t kinds, size_t size)
{
    uint8_t *data = xcalloc(size + 1, 1), count = (uint8_t)random_below(seed, 256);
    for (size_t at = 0; at < size; at++) {
        data[at] = random_below(seed, 100) ? (uint8_t)first_bytes[random_below(seed, kinds)]
                                           : (uint8_t)random_below(seed, 256);
        if (data[at] == PT_MTC_HEADER)
            data[++at] = count = (uint8_t)(random_below(seed, 40) ? count + 1U : random_below(seed, 256));
    }
    return data;
}

TEST(runs_of_mtc_packets_are_counted_as_one_by_one)
{
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        size_t size = 1 + random_below(&seed, 400);
        uint8_t *data = make_packets(&seed, "\x59\0\0", 1 + random_below(&seed, 3), size);
        uint8_t before = (uint8_t)(data[1] - 1), last = before;
        uint64_t periods = 0;
        const uint8_t *end = data, *vector = data, *portable = data;
        for (; end < data + size && (*end == 0 || *end == PT_MTC_HEADER); end += *end ? 2 : 1)
            while (*end && (periods++, ++last != end[1]))
                continue;
        assert_int_equal(pt_count_mtcs(&vector, data + size, before), periods);
        assert_int_equal(pt_count_mtcs_portable(&portable, data + size, before), periods);
        assert_ptr_equal(vector, end);
        assert_ptr_equal(portable, end);
        free(data);
    }
}

TEST(cycles_are_summed_as_packet_by_packet)
{
    uint64_t seed = 4, all = 0;
    for (int round = 0; round < 2000; round++) {
        size_t size = 1 + random_below(&seed, 200);
        uint8_t *data = make_packets(&seed, "\0\x0b\xfb\x17\x06\xaa\x2d\x4d", 8, size);
        const uint8_t *end = data;
        bool after_cyc = round % 2, expected = after_cyc;
        uint64_t sum = pt_sum_cycles(&end, data + size, &after_cyc);
        all += sum;
        struct pt_cursor cursor = {data, end};
        for (struct pt_packet packet; (packet = pt_next_packet(&cursor)).type != PT_END;) {
            assert_true(packet.type == PT_CYC || packet.type == PT_TNT || packet.type == PT_TIP);
            expected = packet.type == PT_CYC;
            sum -= expected ? packet.payload : 0;
        }
        assert_int_equal(sum, 0);
        assert_int_equal(after_cyc, expected);
        free(data);
    }
    assert_true(all > 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_header_is_read_as_libipt_reads_it),
        cmocka_unit_test(the_newest_packets_are_read_as_the_manual_describes_them),
        cmocka_unit_test(addresses_are_expanded_against_the_last_one),
        cmocka_unit_test(vector_and_portable_searches_find_the_same),
        cmocka_unit_test(runs_of_mtc_packets_are_counted_as_one_by_one),
        cmocka_unit_test(cycles_are_summed_as_packet_by_packet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
