#include "trace/coresight/hops.h"

#include "arch/bits.h"
#include "trace/coresight/element.h"

/* The instructions that have an atom without being branches. A 32-bit Thumb one has its first half on top. */
static const struct {
    uint8_t isa, length;
    bool is_wait;
    uint32_t mask, value;
} markers[] = {
    {ISA_A64, 4, false, 0xfffff0ff, 0xd50330df}, /* isb */
    {ISA_A64, 4, false, 0xffffffe0, 0xd5233060}, /* tstart */
    {ISA_A64, 4, true, 0xffffffdf, 0xd503205f},  /* wfe, wfi */
    {ISA_A64, 4, true, 0xffffffc0, 0xd5031000},  /* wfet, wfit */
    {ISA_A32, 4, false, 0xfffffff0, 0xf57ff060}, /* isb */
    {ISA_A32, 4, false, 0x0fff0fff, 0x0e070f95}, /* the same through CP15 */
    {ISA_A32, 4, true, 0x0ffffffe, 0x0320f002},  /* wfe, wfi */
    {ISA_T32, 4, false, 0xfffffff0, 0xf3bf8f60}, /* isb */
    {ISA_T32, 4, false, 0xffff0fff, 0xee070f95}, /* the same through CP15 */
    {ISA_T32, 4, true, 0xfffffffe, 0xf3af8002},  /* wfe.w, wfi.w */
    {ISA_T32, 2, true, 0xffef, 0xbf20},          /* wfe, wfi */
};

static bool is_marker(enum isa isa, struct bytes code, bool waits_traced)
{
    uint32_t word = code.size == 2 ? load_le16(code.data) : load_le32(code.data);
    if (isa == ISA_T32 && code.size == 4)
        word = word << 16 | word >> 16;
    for (size_t i = 0; i < ARRAY_SIZE(markers); i++)
        if (markers[i].isa == isa && markers[i].length == code.size &&
            (word & markers[i].mask) == markers[i].value)
            return waits_traced || !markers[i].is_wait;
    return false;
}

static void describe_branch(struct hop *hop, bool in_it_block)
{
    struct insn insn;
    const struct block *block = hop->block;
    if (block->kind == INSN_OTHER || block->kind == INSN_SYSCALL ||
        !insn_decode(block->isa, block_last_instruction(block), block_last_address(block), &insn))
        return;
    hop->kind = insn.indirect ? HOP_INDIRECT : HOP_DIRECT;
    hop->target = insn.target;
    hop->target_isa = !insn.exchange ? hop->isa : hop->isa == ISA_T32 ? ISA_A32 : ISA_T32;
    hop->leaves_exception = insn.kind == INSN_INTERRUPT_RETURN && hop->isa == ISA_A64;
    hop->conditional = insn.conditional || in_it_block;
    hop->flags = range_flags(insn.kind == INSN_CALL, insn.indirect, hop->conditional);
}

const struct hop *hop_make(struct hop_cache *cache, struct hop *slot, const struct mapping *mapping,
                           uint64_t address, enum isa isa, bool waits_traced)
{
    const struct block *block = mapping ? block_find(cache->blocks, mapping, address, isa) : NULL;
    if (!block)
        return NULL;
    *slot = (struct hop){
        .address = address, .mapping = mapping, .isa = (uint8_t)isa, .waits_traced = waits_traced};
    struct bytes code = {block_code(block), 0};
    unsigned conditional_until = 0;
    while (slot->count < block->count && slot->kind == HOP_GOES_ON) {
        code = (struct bytes){code.data + code.size, block_lengths(block)[slot->count++]};
        if (is_marker(isa, code, waits_traced))
            slot->kind = HOP_MARKER;
        else if (isa == ISA_T32 && insn_it_block_size(code))
            conditional_until = slot->count + insn_it_block_size(code);
    }
    slot->block = block_prefix(cache->blocks, block, slot->count);
    slot->end = block_end(slot->block);
    describe_branch(slot, slot->count <= conditional_until);
    return slot;
}
