#include "decode/coresight/waypoints.h"

#include "arch/bits.h"
#include "decode/coresight/element.h"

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

static void describe_branch(struct waypoint *waypoint, bool in_it_block)
{
    struct insn insn;
    const struct block *block = step_block(waypoint->step);
    if (block->kind == INSN_OTHER || block->kind == INSN_SYSCALL ||
        !insn_decode(block->isa, block_last_instruction(block), step_last_address(waypoint->step), &insn))
        return;
    waypoint->kind = insn.indirect ? WAYPOINT_INDIRECT : WAYPOINT_DIRECT;
    waypoint->target = insn.target;
    waypoint->target_isa = !insn.exchange ? waypoint->isa : waypoint->isa == ISA_T32 ? ISA_A32 : ISA_T32;
    waypoint->leaves_exception = insn.kind == INSN_INTERRUPT_RETURN && waypoint->isa == ISA_A64;
    waypoint->conditional = insn.conditional || in_it_block;
    waypoint->flags = range_flags(insn.kind == INSN_CALL, insn.indirect, waypoint->conditional);
}

const struct waypoint *waypoint_make(struct waypoint_cache *cache, struct waypoint *slot,
                                     const struct mapping *mapping, uint64_t address, enum isa isa,
                                     bool waits_traced)
{
    step_t step = mapping ? step_find(cache->blocks, mapping, address, isa) : 0;
    if (!step)
        return NULL;
    const struct block *block = step_block(step);
    *slot = (struct waypoint){
        .address = address, .mapping = mapping, .isa = (uint8_t)isa, .waits_traced = waits_traced};
    struct bytes code = {block_code(block), 0};
    unsigned conditional_until = 0;
    while (slot->count < block->count && slot->kind == WAYPOINT_GOES_ON) {
        code = (struct bytes){code.data + code.size, block_lengths(block)[slot->count++]};
        if (is_marker(isa, code, waits_traced))
            slot->kind = WAYPOINT_MARKER;
        else if (isa == ISA_T32 && insn_it_block_size(code))
            conditional_until = slot->count + insn_it_block_size(code);
    }
    slot->step = step_prefix(cache->blocks, step, slot->count);
    slot->end = step_end(slot->step);
    describe_branch(slot, slot->count <= conditional_until);
    return slot;
}
