#include "annotate/listing.h"

#include "annotate/branch_columns.h"
#include "annotate/source.h"
#include "base/search.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_FUNCTION_SIZE = 16 << 20, /* a symbol can claim any size; the largest real functions have a few MB */
    MAX_MNEMONIC_WIDTH = 12,      /* longer ones push their own operands aside, not everyone's */
};

/* The state of disassembling one function. */
struct sweep {
    struct lister *lister;
    struct listing *listing;
    struct bytes code;
    VEC(const struct site *) sites; /* by offset */
    size_t next_site;
    struct function_relocations relocations;
    VEC(uint32_t) jumps;          /* for each instruction, the offset that it jumps to; UINT32_MAX if none */
    size_t address_end;           /* in the scratch text: where the address that was last named ends; or 0 */
    struct function_offset named; /* and the place that it has */
    unsigned it_left;             /* how many more instructions a Thumb IT makes conditional */
};

void lister_init(struct lister *lister, struct profile *profile, const struct listing_options *options,
                 struct warnings *warnings)
{
    *lister = (struct lister){.profile = profile,
                              .options = *options,
                              .warnings = warnings,
                              .disassembler = disassembler_create(options->syntax, warnings)};
}

void lister_free(struct lister *lister)
{
    disassembler_destroy(lister->disassembler);
    relocation_cache_free(&lister->relocations);
    text_free(&lister->scratch);
}

/* The place of ADDRESS, which is in the listing's terms. */
static struct function_offset locate(const struct sweep *sweep, uint64_t address)
{
    const struct function *function = sweep->listing->function;
    const struct mapping *mapping = function->mapping;
    /* Data lies in segments of the file for which a recording seldom has a mapping. */
    uint64_t position;
    if (image_kind(mapping->image) == IMAGE_PROGRAM && image_elf_position(mapping->image, address, &position))
        return profile_locate(sweep->lister->profile, function->task, mapping,
                              mapping_address(mapping, position));
    address += function_address(function) - sweep->listing->address;
    if (address < mapping->start || address >= mapping->end)
        mapping = task_mapping(function->task,
                               mapping->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, address);
    return profile_locate(sweep->lister->profile, function->task, mapping, address);
}

static void add_place(struct text *out, struct function_offset place)
{
    text_add_symbol(out, place.function->symbol);
    if (place.offset) {
        text_add_string(out, "+0x");
        text_add_hex(out, place.offset, 0);
    }
}

static void name_target(void *context, uint64_t address, struct text *out)
{
    struct sweep *sweep = context;
    sweep->address_end = out->size;
    sweep->named = locate(sweep, address);
    if (!sweep->named.function)
        return;
    text_add_string(out, " <");
    add_place(out, sweep->named);
    text_add_char(out, '>');
}

/* Ends the scratch text before the address that was last named. */
static void cut_address(struct sweep *sweep)
{
    struct text *text = &sweep->lister->scratch;
    text->size = sweep->address_end;
    while (text->size &&
           (isxdigit((unsigned char)text->data[text->size - 1]) || text->data[text->size - 1] == 'x'))
        text->size--;
    sweep->address_end = 0;
}

static void add_address(struct sweep *sweep, uint64_t address)
{
    text_add_hex(&sweep->lister->scratch, address, 0);
    name_target(sweep, address, &sweep->lister->scratch);
}

/* The operands of the branch in the scratch text, with its target's address replaced by a short name. */
static const char *make_brief(struct sweep *sweep, const struct instruction *instruction, uint32_t jump)
{
    struct text *text = &sweep->lister->scratch;
    size_t operands = (size_t)(instruction_operands(instruction) - instruction->text);
    if (sweep->address_end <= operands || (jump == UINT32_MAX && !instruction->callee.function))
        return instruction->text + operands;
    cut_address(sweep);
    if (jump != UINT32_MAX)
        text_add_hex(text, jump, 0);
    else
        add_place(text, instruction->callee);
    return arena_strndup(&sweep->listing->arena, text->data + operands, text->size - operands);
}

/*
 * If a relocation belongs to the branch in the scratch text, which starts at the offset FIRST, puts its true
 * target there. False if that has only a name, and no address that the listing can give.
 */
static bool relocate(struct sweep *sweep, struct instruction *instruction, uint32_t first, uint64_t *target)
{
    uint64_t start = sweep->listing->address;
    uint32_t length = instruction->offset + instruction->length - first;
    struct relocated_target relocated;
    if (!sweep->address_end ||
        !relocations_find(sweep->relocations, first, length, *target - start, &relocated))
        return true;
    cut_address(sweep);
    uint64_t distance = (uint32_t)relocated.distance; /* in 32-bit code the target has wrapped round */
    if (relocated.nearby) {
        *target = start + relocated.symbol_offset + distance;
        add_address(sweep, *target);
        return true;
    }
    text_add_name(&sweep->lister->scratch, relocated.name, 0);
    if (distance)
        text_printf(&sweep->lister->scratch, "+0x%" PRIx64, distance);
    else
        instruction->callee = profile_find_sampled(sweep->lister->profile, relocated.name);
    return false;
}

/* Finds where the branch that was just disassembled goes, if that can be told. */
static bool find_target(struct sweep *sweep, enum isa isa, const struct insn *insn,
                        struct instruction *instruction, uint64_t *target)
{
    if (insn->kind != INSN_JUMP && insn->kind != INSN_CALL)
        return false;
    *target = insn->target;
    if (!insn->indirect)
        return relocate(sweep, instruction, instruction->offset, target);
    const struct listing *listing = sweep->listing;
    if (!listing->instructions.count)
        return false;
    uint32_t before = vec_last(&listing->instructions)->offset;
    struct bytes pair = {sweep->code.data + before, sweep->code.size - before};
    if (!insn_pair_target(isa, pair, listing->address + before, target))
        return false;
    text_add_string(&sweep->lister->scratch, " # ");
    add_address(sweep, *target);
    return relocate(sweep, instruction, before, target);
}

/*
 * Gives INSTRUCTION the counts within its bytes, and returns the offset of the next one. That is inside this
 * one if a trace shows that code ran from there, as after a jump over a lock prefix; or if a sample
 * does in Thumb code, where the data between instructions can put the sweep out of step.
 */
static uint32_t take_sites(struct sweep *sweep, enum isa isa, struct instruction *instruction)
{
    static const struct site nothing;
    uint32_t end = instruction->offset + instruction->length;
    struct arena *arena = &sweep->listing->arena;
    struct site *sum = NULL;
    instruction->site = &nothing;
    for (; sweep->next_site < sweep->sites.count; sweep->next_site++) {
        const struct site *site = sweep->sites.items[sweep->next_site];
        if (site->offset >= end)
            break;
        if (site->offset == instruction->offset) {
            instruction->site = site;
            continue;
        }
        if (site->executed || (isa == ISA_T32 && site->offset % 2 == 0))
            return site->offset;
        if (!sum) {
            sum = arena_copy(arena, instruction->site, sizeof(*sum));
            sum->hits = NULL;
            for (const struct hits *hits = instruction->site->hits; hits; hits = hits->next)
                hits_add(&sum->hits, *hits, arena);
            instruction->site = sum;
        }
        for (const struct hits *hits = site->hits; hits; hits = hits->next)
            hits_add(&sum->hits, *hits, arena);
    }
    return end;
}

/* A trace knows the instruction set best; the nearest site ahead stands for code that did not run. */
static enum isa isa_at(const struct sweep *sweep, uint32_t offset)
{
    const struct function *function = sweep->listing->function;
    if (sweep->sites.count) {
        const struct site *site = sweep->sites.items[MIN(sweep->next_site, sweep->sites.count - 1)];
        if (site->isa)
            return site->isa;
    }
    return mapping_isa(function->mapping, function_address(function) + offset);
}

/* If Arm's markers say that CODE, at OFFSET, is data, puts its first item in the scratch text. */
static size_t write_data(const struct sweep *sweep, struct bytes code, uint32_t offset)
{
    const struct function *function = sweep->listing->function;
    uint64_t position = function->symbol->start + offset;
    uint64_t size = MIN(image_data_size(function_image(function), position), code.size);
    if (!size)
        return 0;
    size_t length = size >= 4 && position % 4 == 0 ? 4 : size >= 2 && position % 2 == 0 ? 2 : 1;
    uint64_t value = 0;
    for (size_t i = length; i--;)
        value = value << 8 | code.data[i];
    struct text *text = &sweep->lister->scratch;
    text_add_string(text, length == 4 ? ".word 0x" : length == 2 ? ".short 0x" : ".byte 0x");
    text_add_zero_padded_hex(text, value, 2 * (int)length);
    return length;
}

/* Adds the instruction at OFFSET and returns the offset of the next. */
static uint32_t add_instruction(struct sweep *sweep, uint32_t offset)
{
    static const struct lbr_counts no_lbr_counts;
    struct listing *listing = sweep->listing;
    struct text *text = &sweep->lister->scratch;
    struct bytes code = {sweep->code.data + offset, sweep->code.size - offset};
    enum isa isa = isa_at(sweep, offset);
    text->size = sweep->address_end = 0;
    size_t length = isa_is_x86(isa) ? 0 : write_data(sweep, code, offset);
    bool is_code = !length;
    if (is_code)
        length = disassemble(sweep->lister->disassembler, isa, code, listing->address + offset,
                             &(struct target_namer){name_target, sweep}, text);
    struct instruction instruction = {
        .counts = &no_lbr_counts, .code = code.data, .offset = offset, .length = (uint8_t)MAX(length, 1)};

    struct insn insn;
    uint64_t target;
    uint32_t jump = UINT32_MAX;
    if (is_code && insn_decode(isa, code, listing->address + offset, &insn)) {
        instruction.kind = insn.kind;
        instruction.conditional = insn.kind != INSN_OTHER && (insn.conditional || sweep->it_left);
        if (find_target(sweep, isa, &insn, &instruction, &target)) {
            if (insn.kind == INSN_JUMP && target - listing->address < sweep->code.size)
                jump = (uint32_t)(target - listing->address);
            else
                instruction.callee = sweep->address_end ? sweep->named : locate(sweep, target);
        }
    }
    if (is_code && isa == ISA_T32)
        sweep->it_left = sweep->it_left ? sweep->it_left - 1 : insn_it_block_size(code);
    instruction.text = arena_strndup(&listing->arena, text->data, text->size);
    instruction.mnemonic_length = (uint8_t)MIN(strcspn(instruction.text, " "), UINT8_MAX);
    instruction.brief = make_brief(sweep, &instruction, jump);
    if (instruction.mnemonic_length <= MAX_MNEMONIC_WIDTH)
        listing->mnemonic_width = MAX(listing->mnemonic_width, instruction.mnemonic_length);
    listing->code_width = MAX(listing->code_width, instruction.length);

    uint32_t next = take_sites(sweep, isa, &instruction);
    vec_push(&listing->instructions, instruction);
    vec_push(&sweep->jumps, jump);
    return next;
}

static void link_jumps(const struct sweep *sweep)
{
    struct listing *listing = sweep->listing;
    struct instruction *instructions = listing->instructions.items;
    for (size_t i = 0; i < sweep->jumps.count; i++) {
        if (sweep->jumps.items[i] == UINT32_MAX)
            continue;
        struct instruction *target =
            &instructions[listing_find(listing, sweep->jumps.items[i]) - instructions];
        instructions[i].jump_target = target;
        target->jump_sources++;
    }
}

/* Lists the sites that lie in the code by offset. A mark for each byte is several times quicker than sorting.
 */
static void list_sites(struct sweep *sweep)
{
    const struct hashmap *sites = &sweep->listing->function->sites;
    size_t words = sweep->code.size / 64 + 1;
    uint64_t *marks = xcalloc(words, sizeof(*marks));
    map_for_each (slot, sites)
        if (slot->key < sweep->code.size)
            marks[slot->key / 64] |= 1ULL << slot->key % 64;
    for (size_t i = 0; i < words; i++)
        for (uint64_t word = marks[i]; word; word &= word - 1)
            vec_push(&sweep->sites, hashmap_get(sites, i * 64 + (size_t)__builtin_ctzll(word)));
    free(marks);
}

static struct bytes read_code(const struct lister *lister, const struct function *function,
                              struct arena *arena)
{
    if (function->symbol->size > MAX_FUNCTION_SIZE)
        warnings_add(lister->warnings, WARNING_LEFT_OUT, NULL, "only the first %d MiB of %s are shown",
                     MAX_FUNCTION_SIZE >> 20, function_name(function));
    size_t size = (size_t)MIN(MAX(function->symbol->size, 1), MAX_FUNCTION_SIZE);
    uint8_t *code = arena_alloc(arena, size);
    return (struct bytes){code, mapping_read(function->mapping, function_address(function), code, size)};
}

struct listing *listing_create(struct lister *lister, const struct function *function)
{
    struct listing *listing = xcalloc(1, sizeof(*listing));
    listing->function = function;
    struct sweep sweep = {lister, listing, read_code(lister, function, &listing->arena)};
    if (!sweep.code.size) {
        listing_destroy(listing);
        return NULL;
    }
    if (!image_elf_address(function_image(function), function->symbol->start, &listing->address))
        listing->address = function_address(function);
    list_sites(&sweep);
    sweep.relocations = relocations_of(&lister->relocations, function);

    for (uint32_t offset = 0; offset < sweep.code.size;)
        offset = add_instruction(&sweep, offset);
    link_jumps(&sweep);
    vec_free(&sweep.sites);
    vec_free(&sweep.jumps);

    lbr_counts_add(listing);
    source_add_rows(lister, listing);
    return listing;
}

void listing_destroy(struct listing *listing)
{
    if (!listing)
        return;
    vec_free(&listing->instructions);
    vec_free(&listing->rows);
    arena_free(&listing->arena);
    free(listing);
}

const struct instruction *listing_find(const struct listing *listing, uint32_t offset)
{
    size_t after =
        partition_point(i, listing->instructions.count, listing->instructions.items[i].offset <= offset);
    return &listing->instructions.items[after - (after > 0)];
}

enum direction instruction_direction(const struct instruction *instruction)
{
    if (instruction->jump_target)
        return instruction->jump_target > instruction ? DIRECTION_DOWN : DIRECTION_UP;
    if (instruction->kind == INSN_JUMP || instruction->kind == INSN_CALL)
        return DIRECTION_OUT;
    return instruction->kind == INSN_RETURN ? DIRECTION_BACK : DIRECTION_NONE;
}
