/* Places, instructions and stacks, as the answers spell them. */
#pragma once

#include "flow/call_stack.h"
#include "resolve/place.h"

/* The last instruction of STEP. */
static inline struct place branch_place(step_t step)
{
    return function_place(step_mapping(step), step_last_address(step));
}

/* "main", or the file in brackets. */
void say_function(struct text *out, struct place place);

/* " (libc.so.6)", unless say_function() has that already. */
void say_file(struct text *out, struct place place);

/* "main+0x1c", or the address and its file. */
void say_offset(struct text *out, struct place place);

/* "store.c:10 `if (++used == 500)`", or as say_offset() if there is no line. */
void say_line(struct text *out, struct place place);

/* "main+0x1c at store.c:10", or as much of that as is known. */
void say_place(struct text *out, struct place place);

/* A line for the instruction with these BYTES. */
void say_instruction(struct text *out, struct disassembler *disassembler, const struct task *task,
                     struct place place, enum isa isa, struct bytes bytes);

struct stack_view {
    const struct machine *machine;
    const struct task *task;
    struct place top;
    const struct call_frame *frames; /* outermost first */
    size_t count;
    size_t limit; /* of the frames shown */
};

/* A line for each function from the top outwards, inlined ones too. A recursion has one. */
void say_stack(struct text *out, const struct stack_view *stack);

/* "61,204 instructions". */
void say_instructions(struct text *out, uint64_t count);

/* "35.9 us". */
void say_duration(struct text *out, uint64_t nanoseconds);
