/* Finds the block at which the flow goes on, and links it to the one before where that is safe. */
#include "decode/pt/decoder.h"

static const char ptwrite_signature[16] = "\x0f\x0bperf,ptwrite  ";

bool pt_emulates_ptwrite(const struct block *block)
{
    uint8_t after[sizeof(ptwrite_signature)];
    uint64_t end = block->start + block->size;
    return block->exit == EXIT_JUMP && block->target == end + sizeof(after) &&
           mapping_read(block->segment, end, after, sizeof(after)) == sizeof(after) &&
           memcmp(after, ptwrite_signature, sizeof(after)) == 0;
}

/*
 * The fast path goes on blindly, so it must not where more is to be done. It passes a block that needs no
 * packet only once the way from there on is known to need one: hence it never enters an endless loop.
 */
static bool may_pass(const struct block *origin, size_t link, const struct block *block)
{
    return origin->isa == block->isa && origin->segment->kernel == block->segment->kernel &&
           !(pt_needs_no_packet(origin) && link == pt_direct_link(origin) &&
             ((pt_needs_no_packet(block) && !block_link(block, pt_direct_link(block))) ||
              pt_emulates_ptwrite(origin)));
}

static bool never_changes(const struct pt_decoder *decoder, const struct block *block)
{
    return machine_kernel_is_stable(decoder->trace->setup->machine, block->start, block->start + block->size);
}

/*
 * Text pokes cut the kernel into many mappings, so a link may lead to any of its code that never changes.
 * Such a block may belong to a mapping that is no more, and so must not lead to the code there that did
 * change.
 */
static void link_if_lasting(const struct pt_decoder *decoder, step_t from, size_t link, step_t to)
{
    const struct block *origin = step_block(from), *block = step_block(to);
    bool lasts = step_place(from) == step_place(to) && origin->segment == block->segment;
    if (origin->segment->kernel)
        lasts = never_changes(decoder, block) || (lasts && !never_changes(decoder, origin));
    if (lasts && !(origin->target_may_wrap && link == LINK_TAKEN))
        block_set_link(origin, link, block);
}

/* The thread may change there, so the fast path must not find its way to that address. */
static bool is_watched(const struct pt_decoder *decoder, uint64_t address)
{
    const struct pt_plan *plan = &decoder->trace->plan;
    return address == plan->switch_address || address == plan->switch_record_address;
}

const struct mapping *pt_mapping_at(const struct pt_decoder *decoder, uint64_t address)
{
    return machine_mapping(decoder->trace->setup->machine, decoder->state.context.task, address);
}

bool pt_has_code(const struct pt_decoder *decoder, uint64_t address)
{
    const struct mapping *mapping = pt_mapping_at(decoder, address);
    return mapping && !decoder->state.next_mode.guest && mapping_read(mapping, address, (uint8_t[1]){0}, 1);
}

static const struct space *space_at(const struct pt_decoder *decoder, uint64_t address)
{
    const struct task *task = decoder->state.context.task;
    return machine_is_kernel_address(decoder->trace->setup->machine, address) ? task->kernel : task->user;
}

static struct pt_target find_block(struct pt_decoder *decoder, uint64_t address)
{
    const struct space *space = space_at(decoder, address);
    enum isa isa = decoder->state.mode.isa;
    struct pt_target target = pt_lookup_find(decoder->lookup, space, isa, address);
    const struct mapping *mapping = target.block ? NULL : pt_mapping_at(decoder, address);
    if (!mapping)
        return target;
    if (isa == ISA_UNKNOWN)
        isa = mapping_isa(mapping, address) == ISA_X86_32 ? ISA_X86_32 : ISA_X86_64;
    target = pt_lookup_in(decoder->lookup, decoder->trace->setup->blocks, mapping, address, isa);
    if (target.block && !is_watched(decoder, address))
        pt_lookup_keep(decoder->lookup, space, isa, address, target);
    return target;
}

step_t pt_find_step(struct pt_decoder *decoder)
{
    if (decoder->step || decoder->state.mode.guest)
        return decoder->step;
    struct pt_target target = find_block(decoder, decoder->state.ip);
    step_t step = step_make(target.block, target.place), origin = decoder->origin;
    if (!target.block || is_watched(decoder, decoder->state.ip))
        return target.block ? step : 0;
    if (origin && may_pass(step_block(origin), decoder->origin_link, step_block(step)))
        link_if_lasting(decoder, origin, decoder->origin_link, step);
    return decoder->step = step;
}

struct pt_target pt_find_target(struct pt_decoder *decoder, const struct space *space, uint64_t address)
{
    if (decoder->state.mode.isa == ISA_UNKNOWN || is_watched(decoder, address) ||
        space_at(decoder, address) != space)
        return (struct pt_target){0};
    return find_block(decoder, address);
}

/* For a successor that may lie in another mapping. */
static step_t find_far(struct pt_decoder *decoder, uint64_t address)
{
    struct pt_target target = find_block(decoder, address);
    return target.block ? step_make(target.block, target.place) : 0;
}

struct pt_target pt_find_successor(struct pt_decoder *decoder, step_t origin, size_t link)
{
    const struct block *from = step_block(origin);
    uint64_t address = link == LINK_TAKEN ? step_target(origin) : step_end(origin);
    if (is_watched(decoder, address))
        return (struct pt_target){0};
    step_t step = from->segment->kernel ? 0 : step_successor(decoder->trace->setup->blocks, origin, link);
    if (!step)
        step = find_far(decoder, address);
    if (!step || !may_pass(from, link, step_block(step)))
        return (struct pt_target){0};
    link_if_lasting(decoder, origin, link, step);
    return (struct pt_target){block_to_ref(step_block(step)), step_place(step)};
}
