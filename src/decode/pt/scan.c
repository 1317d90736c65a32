#include "decode/pt/scan.h"

#include "decode/pt/packet.h"

#include <endian.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

static uint64_t load_word(const uint8_t *start)
{
    uint64_t word;
    memcpy(&word, start, sizeof(word));
    return word;
}

/* The packets before a PSB can end in its two bytes, so of a pattern too short for two the end is the PSB. */
static const uint8_t *pass_lookalikes(const uint8_t *first, const uint8_t *end)
{
    size_t extra = 0;
    while (extra < PT_PSB_SIZE && (size_t)(end - first) >= PT_PSB_SIZE + extra + 2 &&
           pt_is_psb(first + extra + 2))
        extra += 2;
    return first + extra % PT_PSB_SIZE;
}

/*
 * A PSB repeats two bytes eight times, so it covers one whole word of any series of words, which reads one
 * of two ways.
 */
const uint8_t *pt_find_psb_portable(const uint8_t *start, const uint8_t *end)
{
    const uint64_t one_way = UINT64_C(0x0282028202820282), other_way = UINT64_C(0x8202820282028202);
    for (const uint8_t *word = start; end - word >= 8; word += 8) {
        if (load_word(word) != one_way && load_word(word) != other_way)
            continue;
        for (const uint8_t *psb = word - MIN(word - start, 7); psb <= word && end - psb >= PT_PSB_SIZE; psb++)
            if (pt_is_psb(psb))
                return pass_lookalikes(psb, end);
    }
    return end;
}

const uint8_t *pt_skip_padding_portable(const uint8_t *start, const uint8_t *end)
{
    while (end - start >= 8 && !load_word(start))
        start += 8;
    while (start < end && !*start)
        start++;
    return start;
}

#ifdef __x86_64__
/* Passes over the bytes that hold no word of a PSB. */
__attribute__((target("avx2"))) static const uint8_t *approach_psb(const uint8_t *start, const uint8_t *end)
{
    const __m256i one_way = _mm256_set1_epi16(0x0282), other_way = _mm256_set1_epi16((short)0x8202);
    const uint8_t *next = start;
    for (; end - next >= 32; next += 32) {
        __m256i words = _mm256_loadu_si256((const void *)next);
        if (_mm256_movemask_epi8(
                _mm256_or_si256(_mm256_cmpeq_epi64(words, one_way), _mm256_cmpeq_epi64(words, other_way))))
            break;
    }
    return next == start ? start : next - 8;
}

__attribute__((target("avx2"))) static const uint8_t *approach_data(const uint8_t *start, const uint8_t *end)
{
    for (; end - start >= 32; start += 32) {
        __m256i bytes = _mm256_loadu_si256((const void *)start);
        if (!_mm256_testz_si256(bytes, bytes))
            break;
    }
    return start;
}
#endif

const uint8_t *pt_find_psb(const uint8_t *start, const uint8_t *end)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        start = approach_psb(start, end);
#endif
    return pt_find_psb_portable(start, end);
}

const uint8_t *pt_skip_padding(const uint8_t *start, const uint8_t *end)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        start = approach_data(start, end);
#endif
    return pt_skip_padding_portable(start, end);
}

const uint8_t *pt_find_last_psb(const uint8_t *start, const uint8_t *end)
{
    /* Searching forward is many times as fast, so the windows go back and each is searched from its start. */
    const size_t window = 1024;
    for (; end - start >= PT_PSB_SIZE; end -= MIN(window - PT_PSB_SIZE, (size_t)(end - start))) {
        const uint8_t *from = end - MIN(window, (size_t)(end - start));
        if (pt_find_psb(from, end) == end)
            continue;
        while (end[-1] != 0x82 || !pt_is_psb(end - PT_PSB_SIZE))
            end--;
        return end - PT_PSB_SIZE;
    }
    return NULL;
}

uint64_t pt_count_mtcs_portable(const uint8_t **next, const uint8_t *end, uint8_t last)
{
    uint64_t periods = 0;
    const uint8_t *at = *next;
    for (; at < end && (!*at || *at == PT_MTC_HEADER); at++) {
        if (*at) {
            periods += (uint8_t)(at[1] - last - 1) + 1U;
            last = *++at;
        }
    }
    *next = at;
    return periods;
}

#ifdef __x86_64__
/*
 * Passes over whole vectors that hold only padding and MTC packets that each follow on from the one before,
 * and returns how many of those. A payload that looks like a header stops it.
 */
static uint64_t count_regular_mtcs(const uint8_t **next, const uint8_t *end, uint8_t last)
{
    uint64_t periods = 0;
    for (const uint8_t *at = *next; end - at >= 16; *next = at) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        __m128i headers = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(PT_MTC_HEADER));
        __m128i payloads = _mm_slli_si128(headers, 1), counts = _mm_sub_epi8(_mm_setzero_si128(), payloads);
        counts = _mm_add_epi8(counts, _mm_slli_si128(counts, 1));
        counts = _mm_add_epi8(counts, _mm_slli_si128(counts, 2));
        counts = _mm_add_epi8(counts, _mm_slli_si128(counts, 4));
        counts = _mm_add_epi8(counts, _mm_slli_si128(counts, 8));
        __m128i expected =
            _mm_and_si128(payloads, _mm_add_epi8(counts, _mm_set1_epi8((char)(last + periods))));
        __m128i right = _mm_or_si128(_mm_cmpeq_epi8(bytes, expected), headers);
        if (_mm_movemask_epi8(_mm_andnot_si128(_mm_and_si128(headers, payloads), right)) != 0xffff)
            break;
        periods += (unsigned)_mm_extract_epi16(counts, 7) >> 8;
        at += 16 - (at[15] == PT_MTC_HEADER);
    }
    return periods;
}
#endif

uint64_t pt_count_mtcs(const uint8_t **next, const uint8_t *end, uint8_t last)
{
    uint64_t periods = 0;
    for (const uint8_t *stop = *next; *next >= stop && *next < end;) {
#ifdef __x86_64__
        periods += count_regular_mtcs(next, end, (uint8_t)(last + periods));
#endif
        stop = *next + MIN(end - *next, 16);
        periods += pt_count_mtcs_portable(next, stop, (uint8_t)(last + periods));
    }
    return periods;
}

/* The next packet cannot be predicted, so one turn takes a CYC if there is one, and what follows it. */
uint64_t pt_sum_cycles(const uint8_t **next, const uint8_t *end, bool *after_cyc)
{
    uint64_t sum = 0;
    const uint8_t *at = *next;
    bool last_was_cyc = *after_cyc;
    while (end - at >= 2 + PT_LONGEST_IP_PACKET) {
        uint64_t word = le64toh(load_word(at)), is_cyc = (word & 3) == 3, is_long = (word & 7) == 7;
        if (UNLIKELY((word & 0x107) == 0x107))
            break;
        sum += (word >> 3 & 0x1f & -is_cyc) | (word >> 4 & 0xfe0 & -is_long);
        at += is_cyc + is_long;
        last_was_cyc |= is_cyc;
        unsigned header = word >> (is_cyc + is_long) * 8 & 0xff;
        unsigned is_tip = (header & PT_IP_HEADER_MASK) == PT_TIP_HEADER;
        unsigned size = (pt_ip_packet_size(header >> 5) & -is_tip) | (~header & (header != 2));
        if (UNLIKELY(!size))
            break;
        at += size;
        last_was_cyc &= !header;
    }
    *next = at;
    *after_cyc = last_was_cyc;
    return sum;
}
