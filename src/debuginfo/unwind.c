#include "debuginfo/unwind.h"

#include "base/arena.h"
#include "base/hashmap.h"
#include "debuginfo/expression.h"
#include "debuginfo/unwind_tables.h"

#include <stdlib.h>

enum {
    MAX_CACHE_BYTES = 32 << 20
};

enum method {
    METHOD_NONE, /* it is not code, or its file is missing */
    METHOD_TABLE,
    METHOD_FRAME_POINTER,
};

struct register_change {
    struct register_rule rule;
    uint8_t number;
};

/* A struct frame_rule without the registers that stay the same. */
struct unwind_step {
    const struct image *image;
    uint64_t position;
    uint8_t method; /* enum method */
    uint8_t return_column, change_count;
    bool is_signal_frame, return_is_signed;
    struct register_rule address;
    struct register_change changes[];
};

struct unwinder {
    const struct arch *arch;
    struct hashmap steps; /* by image and position; one that collides replaces the other */
    struct arena arena;
};

struct unwinder *unwinder_create(const struct arch *arch)
{
    struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
    unwinder->arch = arch;
    return unwinder;
}

static void forget_steps(struct unwinder *unwinder)
{
    hashmap_free(&unwinder->steps);
    arena_free(&unwinder->arena);
    *unwinder = (struct unwinder){unwinder->arch};
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder)
        forget_steps(unwinder);
    free(unwinder);
}

static enum method choose_method(struct image *image, uint64_t position, struct frame_rule *rule)
{
    enum image_kind kind = image_kind(image);
    if (kind == IMAGE_PERF_MAP)
        return METHOD_FRAME_POINTER;
    if (kind == IMAGE_ANONYMOUS)
        return METHOD_NONE;
    if (kind == IMAGE_JIT || image_code_file(image))
        return unwind_tables_find(image, position, rule) ? METHOD_TABLE : METHOD_FRAME_POINTER;
    warnings_add(image_warnings(image), WARNING_MISSING_FILE, "supply it with --symfs",
                 "%s: call chains end where they reach it, because unwinding needs the file",
                 image_name(image));
    return METHOD_NONE;
}

static NOINLINE struct unwind_step *make_step(struct unwinder *unwinder, struct image *image,
                                              uint64_t position)
{
    struct frame_rule rule;
    enum method method = choose_method(image, position, &rule);
    if (method != METHOD_TABLE)
        rule = (struct frame_rule){0};
    struct register_change changes[ARCH_MAX_DWARF_REGISTERS];
    uint8_t count = 0;
    for (unsigned number = 0; number < ARCH_MAX_DWARF_REGISTERS; number++)
        if (rule.registers[number].kind != RULE_SAME)
            changes[count++] = (struct register_change){rule.registers[number], (uint8_t)number};
    struct unwind_step *step = arena_alloc(&unwinder->arena, sizeof(*step) + count * sizeof(*changes));
    *step = (struct unwind_step){image,
                                 position,
                                 (uint8_t)method,
                                 rule.return_column,
                                 count,
                                 rule.is_signal_frame,
                                 rule.return_is_signed,
                                 rule.address};
    memcpy(step->changes, changes, count * sizeof(*changes));
    return step;
}

/* NULL if nothing is mapped at ADDRESS. */
static const struct unwind_step *find_step(struct unwinder *unwinder, const struct address_space *space,
                                           uint64_t address)
{
    uint64_t position;
    struct image *image = space->locate(space->context, address, &position);
    if (!image)
        return NULL;
    uint64_t key = position ^ (uint64_t)(uintptr_t)image << 24;
    struct unwind_step *step = hashmap_get(&unwinder->steps, key);
    if (UNLIKELY(!step || step->image != image || step->position != position))
        hashmap_put(&unwinder->steps, key, step = make_step(unwinder, image, position));
    return step;
}

/* FRAME is the canonical frame address; NULL while that itself is being worked out. */
static ALWAYS_INLINE bool apply_rule(const struct frame_state *state, const struct register_rule *rule,
                                     const uint64_t *frame, uint64_t *value)
{
    unsigned size = state->arch->pointer_size;
    if (rule->kind == RULE_IN_REGISTER) {
        bool known = frame_register(state, rule->source, value);
        *value = known ? frame_wrap(state, *value + rule->number) : 0;
        return known;
    }
    if (frame && rule->kind == RULE_AT_OFFSET)
        return frame_read(state, *frame + rule->number, size, value);
    if (frame && rule->kind == RULE_IS_OFFSET) {
        *value = frame_wrap(state, *frame + rule->number);
        return true;
    }
    *value = 0;
    return rule->kind >= RULE_AT_EXPRESSION &&
           expression_evaluate(state, (struct bytes){rule->expression, rule->number}, frame, value) &&
           (rule->kind == RULE_IS_EXPRESSION || frame_read(state, *value, size, value));
}

static void set_register(struct frame_state *state, unsigned number, uint64_t value, bool known)
{
    state->registers[number] = value;
    state->known[number] = known;
}

/* These turn STATE into the caller's and return the address in the caller, or 0. */

static uint64_t follow_table(struct frame_state *state, const struct unwind_step *step)
{
    uint64_t frame, values[ARCH_MAX_DWARF_REGISTERS], caller;
    bool known[ARCH_MAX_DWARF_REGISTERS];
    if (!apply_rule(state, &step->address, NULL, &frame))
        return 0;
    for (unsigned i = 0; i < step->change_count; i++)
        known[i] = apply_rule(state, &step->changes[i].rule, &frame, &values[i]);
    set_register(state, state->arch->dwarf_sp, frame - state->arch->frame_above_sp, true);
    for (unsigned i = 0; i < step->change_count; i++)
        set_register(state, step->changes[i].number, values[i], known[i]);
    return frame_register(state, step->return_column, &caller) ? caller : 0;
}

/* On x86 and arm64 the frame pointer leads to a pair: its old value and the return address. */
static uint64_t follow_frame_pointer(struct frame_state *state)
{
    const struct arch *arch = state->arch;
    unsigned size = arch->pointer_size;
    uint64_t frame, sp = 0, outer, caller;
    frame_register(state, arch->dwarf_sp, &sp);
    if ((!isa_is_x86(arch->isa) && arch->isa != ISA_A64) || !frame_register(state, arch->dwarf_fp, &frame) ||
        frame + 2 * size <= sp || !frame_read(state, frame + size, size, &caller))
        return 0;
    bool has_outer = frame_read(state, frame, size, &outer);
    set_register(state, arch->dwarf_fp, outer, has_outer);
    set_register(state, arch->dwarf_sp, frame + 2 * size, true);
    set_register(state, arch->dwarf_link, caller, true);
    return caller;
}

/* The signature fills the bits that addresses do not use, and recordings do not say how many those are. */
static uint64_t strip_signature(const struct address_space *space, uint64_t address)
{
    static const uint8_t widths[] = {48, 47, 42, 39};
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
        uint64_t stripped = address & ((UINT64_C(1) << widths[i]) - 1), position;
        if (space->locate(space->context, stripped, &position))
            return stripped;
    }
    return address;
}

static uint64_t find_caller(struct frame_state *state, const struct unwind_step *step,
                            const struct address_space *space)
{
    bool has_table = step && step->method == METHOD_TABLE;
    uint64_t caller = has_table ? follow_table(state, step) : follow_frame_pointer(state);
    if (state->arch->isa == ISA_A64 && caller && (!has_table || step->return_is_signed))
        return strip_signature(space, caller);
    return state->arch->isa == ISA_A32 ? caller & ~UINT64_C(1) : caller; /* the mark of Thumb code */
}

static bool sampled_register(const struct sample_registers *registers, unsigned number, uint64_t *value)
{
    if (!registers->values || !(registers->mask >> number & 1))
        return false;
    *value = registers->values[__builtin_popcountll(registers->mask & ((UINT64_C(1) << number) - 1))];
    return true;
}

static void load_state(struct unwinder *unwinder, const struct sample *sample, struct frame_state *state)
{
    if (unwinder->arena.reserved > MAX_CACHE_BYTES)
        forget_steps(unwinder);
    const struct arch *arch = unwinder->arch;
    if (sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_32 && arch->compat_isa)
        arch = arch_from_isa(arch->compat_isa);
    *state = (struct frame_state){.arch = arch, .stack = sample->user_stack};
    for (const struct register_run *run = arch->dwarf_registers; run->count; run++) {
        for (unsigned i = 0; i < run->count; i++) {
            uint64_t value = 0;
            bool known = sampled_register(&sample->user_registers, run->perf + i, &value);
            set_register(state, run->dwarf + i, frame_wrap(state, value), known);
        }
    }
    state->stack_address = state->registers[arch->dwarf_sp];
}

size_t unwind_stack(struct unwinder *unwinder, const struct sample *sample, const struct address_space *space,
                    uint64_t *addresses, size_t limit)
{
    uint64_t address;
    if (!unwinder->arch || !sample->user_stack.size ||
        !sampled_register(&sample->user_registers, unwinder->arch->ip_register, &address))
        return 0;
    struct frame_state state;
    load_state(unwinder, sample, &state);
    size_t count = 0;
    for (bool follows_call = false; address && count < limit;) {
        /* A call can be the last instruction of its function, so the rule is that of the byte before. */
        const struct unwind_step *step = find_step(unwinder, space, address - follows_call);
        if (step ? step->method == METHOD_NONE : !count)
            break;
        bool is_signal_frame = step && step->is_signal_frame;
        addresses[count++] = address - (follows_call && !is_signal_frame);
        uint64_t sp = state.registers[state.arch->dwarf_sp], caller = find_caller(&state, step, space);
        if (caller == address && state.registers[state.arch->dwarf_sp] == sp)
            break;
        address = caller;
        follows_call = !is_signal_frame;
    }
    return count;
}

uint64_t unwind_leaf_caller(struct unwinder *unwinder, const struct sample *sample,
                            const struct address_space *space)
{
    const struct arch *arch = unwinder->arch;
    if (!arch || arch->isa != ISA_A64)
        return 0;
    uint64_t address = 0;
    for (size_t i = 0; i + 1 < sample->callchain_count && !address; i++)
        if (sample->callchain[i] == PERF_CONTEXT_USER)
            address = sample->callchain[i + 1];
    sampled_register(&sample->user_registers, arch->ip_register, &address);
    struct frame_state state;
    load_state(unwinder, sample, &state);
    const struct unwind_step *step =
        state.known[arch->dwarf_link] ? find_step(unwinder, space, address) : NULL;
    if (!step || step->method != METHOD_TABLE)
        return 0;
    for (unsigned i = 0; i < step->change_count; i++)
        if (step->changes[i].number == arch->dwarf_link)
            return 0;
    uint64_t caller = strip_signature(space, state.registers[arch->dwarf_link]);
    return caller ? caller - 1 : 0;
}
