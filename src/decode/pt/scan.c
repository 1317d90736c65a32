#include "decode/pt/scan.h"

#include "decode/pt/packet.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

static uint64_t load_word(const uint8_t *start)
{
    uint64_t word;
    memcpy(&word, start, sizeof(word));
    return word;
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
                return psb;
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
