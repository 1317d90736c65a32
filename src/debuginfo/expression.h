/* The registers and memory of a frame that is being unwound, and DWARF expressions over them. */
#pragma once

#include "arch/arch.h"
#include "base/dwarf_numbers.h"

struct frame_state {
    const struct arch *arch; /* of the process */
    struct bytes stack;      /* the sample's copy */
    uint64_t stack_address;
    uint64_t registers[ARCH_MAX_DWARF_REGISTERS];
    bool known[ARCH_MAX_DWARF_REGISTERS];
};

static inline bool frame_register(const struct frame_state *state, uint64_t number, uint64_t *value)
{
    if (number >= ARCH_MAX_DWARF_REGISTERS || !state->known[number])
        return false;
    *value = state->registers[number];
    return true;
}

/* VALUE as an address of the process. */
static inline uint64_t frame_wrap(const struct frame_state *state, uint64_t value)
{
    return state->arch->pointer_size == 4 ? (uint32_t)value : value;
}

/* Reads a number of SIZE bytes. False if the copy of the stack does not hold it. */
static inline bool frame_read(const struct frame_state *state, uint64_t address, unsigned size,
                              uint64_t *value)
{
    struct reader reader = reader_at(state->stack, frame_wrap(state, address) - state->stack_address,
                                     state->arch->big_endian != HOST_IS_BIG_ENDIAN);
    *value = read_sized(&reader, size);
    return !reader.failed;
}

/* Runs EXPRESSION, with INITIAL on its stack unless that is NULL. False if it has no value. */
bool expression_evaluate(const struct frame_state *state, struct bytes expression, const uint64_t *initial,
                         uint64_t *result);
