#include "resolve/words.h"

enum {
    STATE_FLAGS = BRANCH_FLAG_IN_TX | BRANCH_FLAG_INTR_DISABLE | BRANCH_FLAG_INTR_TOGGLE,
    FLAGS_WIDTH = 21,
};

static const char *branch_name(uint32_t flags)
{
    /* Every named combination has BRANCH_FLAG_BRANCH. */
    switch (flags ^ BRANCH_FLAG_BRANCH) {
    case 0:
        return "jmp";
    case BRANCH_FLAG_CONDITIONAL:
        return "jcc";
    case BRANCH_FLAG_CALL:
        return "call";
    case BRANCH_FLAG_RETURN:
        return "return";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_INTERRUPT:
        return "int";
    case BRANCH_FLAG_RETURN | BRANCH_FLAG_INTERRUPT:
        return "iret";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_SYSCALL:
        return "syscall";
    case BRANCH_FLAG_RETURN | BRANCH_FLAG_SYSCALL:
        return "sysret";
    case BRANCH_FLAG_ASYNC:
        return "async";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_INTERRUPT:
        return "hw int";
    case BRANCH_FLAG_TX_ABORT:
        return "tx abrt";
    case BRANCH_FLAG_TRACE_BEGIN:
        return "tr strt";
    case BRANCH_FLAG_TRACE_END:
        return "tr end";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_VM_ENTRY:
        return "vmentry";
    case BRANCH_FLAG_CALL | BRANCH_FLAG_VM_EXIT:
        return "vmexit";
    default:
        return NULL;
    }
}

void add_flag_letters(struct text *out, uint32_t flags)
{
    static const char letters[] = "bcrosyiABExghDt";
    for (; flags; flags &= flags - 1) {
        size_t bit = (size_t)__builtin_ctz(flags);
        text_add(out, bit < sizeof(letters) - 1 ? &letters[bit] : "?", 1);
    }
}

/* Names a kind of branch, which may also begin or end the trace. False if there is no name for it. */
static bool add_branch_name(struct text *out, uint32_t kind)
{
    static const struct {
        uint32_t flag;
        const char *prefix;
    } edges[] = {{0, ""}, {BRANCH_FLAG_TRACE_BEGIN, "tr strt "}, {BRANCH_FLAG_TRACE_END, "tr end  "}};
    for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
        const char *name = branch_name(kind & ~edges[i].flag);
        if (name) {
            text_add_string(out, edges[i].prefix);
            text_add_string(out, name);
            return true;
        }
    }
    return false;
}

void add_flag_words(struct text *out, uint32_t flags)
{
    size_t start = out->size;
    uint32_t state = flags & STATE_FLAGS;
    if (!add_branch_name(out, flags & ~state)) {
        add_flag_letters(out, flags);
    } else if (state) {
        text_fill(out, ' ', FLAGS_WIDTH - 2 - __builtin_popcount(state) - (ptrdiff_t)(out->size - start));
        text_add_char(out, '(');
        add_flag_letters(out, state);
        text_add_char(out, ')');
    }
    text_fill(out, ' ', FLAGS_WIDTH - (ptrdiff_t)(out->size - start));
}

void add_register_values(struct text *out, const struct arch *arch, const struct sample_registers *registers)
{
    const uint64_t *value = registers->values;
    for (uint64_t mask = value ? registers->mask : 0; mask; mask &= mask - 1) {
        text_add_name(out, arch_register_name(arch, (unsigned)__builtin_ctzll(mask)), 5);
        text_add_string(out, ":0x");
        text_add_hex(out, *value++, 0);
        text_add_char(out, ' ');
    }
}
