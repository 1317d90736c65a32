/* DWARF 5, section 2.5.1: the operations that are allowed in call frame information. */
#include "debuginfo/expression.h"

#include "arch/bits.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1000, /* an expression can loop */
};

struct evaluation {
    const struct frame_state *state;
    struct bytes expression;
    struct reader reader; /* fails on any error */
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static uint64_t fail(struct evaluation *run)
{
    run->reader.failed = true;
    return 0;
}

static void push(struct evaluation *run, uint64_t value)
{
    if (run->depth < MAX_DEPTH)
        run->stack[run->depth++] = frame_wrap(run->state, value);
    else
        fail(run);
}

static uint64_t peek(struct evaluation *run, size_t below)
{
    return below < run->depth ? run->stack[run->depth - 1 - below] : fail(run);
}

static uint64_t pop(struct evaluation *run)
{
    return run->depth ? run->stack[--run->depth] : fail(run);
}

static int64_t as_signed(const struct evaluation *run, uint64_t value)
{
    return (int64_t)sign_extend(value, run->state->arch->pointer_size * 8U);
}

static uint64_t combine(struct evaluation *run, unsigned opcode)
{
    uint64_t b = pop(run), a = pop(run);
    int64_t signed_a = as_signed(run, a), signed_b = as_signed(run, b);
    switch (opcode) {
    /* clang-format off */
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div: return !signed_b ? fail(run) : signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod: return b ? a % b : fail(run);
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return (uint64_t)(signed_a >> MIN(b, 63));
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    default: return fail(run);
        /* clang-format on */
    }
}

static uint64_t register_plus_offset(struct evaluation *run, uint64_t number)
{
    uint64_t value;
    return frame_register(run->state, number, &value) ? value + read_sleb(&run->reader) : fail(run);
}

/* The value that an operation leaves on the stack. */
static uint64_t compute(struct evaluation *run, unsigned opcode)
{
    struct reader *reader = &run->reader;
    uint64_t value;
    unsigned size, doublings;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return opcode - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_const8s:
        doublings = (opcode - DW_OP_const1u) / 2;
        value = read_sized(reader, 1U << doublings);
        return opcode & 1 ? sign_extend(value, 8U << doublings) : value;
    case DW_OP_constu:
    case DW_OP_consts:
        return read_leb128(reader, opcode == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(run, opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(run, read_uleb(reader));
    case DW_OP_deref:
    case DW_OP_deref_size:
        size = opcode == DW_OP_deref ? run->state->arch->pointer_size : read_u8(reader);
        return frame_read(run->state, pop(run), size, &value) ? value : fail(run);
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return peek(run, opcode == DW_OP_pick ? read_u8(reader) : opcode == DW_OP_over);
    case DW_OP_plus_uconst:
        return pop(run) + read_uleb(reader);
    case DW_OP_abs:
        value = pop(run);
        return as_signed(run, value) < 0 ? -value : value;
    case DW_OP_neg:
        return -pop(run);
    case DW_OP_not:
        return ~pop(run);
    default:
        return combine(run, opcode);
    }
}

static void branch(struct evaluation *run, bool taken)
{
    uint64_t distance = sign_extend(read_u16(&run->reader), 16);
    if (taken && !run->reader.failed)
        run->reader = reader_at(run->expression, run->expression.size - reader_left(&run->reader) + distance,
                                run->reader.swap);
}

static void step(struct evaluation *run, unsigned opcode)
{
    if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
        branch(run, opcode == DW_OP_skip || pop(run));
    } else if (opcode == DW_OP_drop) {
        pop(run);
    } else if (opcode == DW_OP_swap || opcode == DW_OP_rot) {
        uint64_t top = pop(run), second = pop(run), third = opcode == DW_OP_rot ? pop(run) : 0;
        push(run, top);
        if (opcode == DW_OP_rot)
            push(run, third);
        push(run, second);
    } else if (opcode != DW_OP_nop) {
        push(run, compute(run, opcode));
    }
}

bool expression_evaluate(const struct frame_state *state, struct bytes expression, const uint64_t *initial,
                         uint64_t *result)
{
    struct evaluation run = {state, expression,
                             reader_at(expression, 0, state->arch->big_endian != HOST_IS_BIG_ENDIAN)};
    if (initial)
        push(&run, *initial);
    for (unsigned i = 0; i < MAX_STEPS && reader_left(&run.reader) && !run.reader.failed; i++)
        step(&run, read_u8(&run.reader));
    *result = pop(&run);
    return !run.reader.failed && !reader_left(&run.reader);
}
