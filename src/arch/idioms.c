/* Code cannot be decoded backwards, so these look for bytes. A false match costs only time. */
#include "arch/idioms.h"

#include "base/dwarf_numbers.h"

/* The little-endian word at OFFSET. */
static uint32_t word_at(struct bytes code, size_t offset)
{
    struct reader reader = reader_at(code, offset, HOST_IS_BIG_ENDIAN);
    return read_u32(&reader);
}

static bool x86_loads_stack_pointer(struct bytes before, bool wide)
{
    for (size_t i = wide; i + 1 < before.size; i++) {
        uint8_t rex = wide ? before.data[i - 1] : 0x48, opcode = before.data[i], modrm = before.data[i + 1];
        /* mov or add of a register to it; mov or lea of anything to it. */
        if ((opcode == 0x89 || opcode == 0x01) && (modrm & 0xc7) == 0xc4 && (rex & 0xf9) == 0x48)
            return true;
        if ((opcode == 0x8b || opcode == 0x8d) && (modrm & 0x38) == 0x20 && (rex & 0xfc) == 0x48)
            return true;
    }
    return false;
}

static bool a64_loads_stack_pointer(struct bytes before)
{
    for (size_t i = before.size % 4; i < before.size; i += 4) {
        uint32_t word = word_at(before, i);
        bool moves = (word & 0xff80001f) == 0x9100001f && (word >> 5 & 31) != 31;
        if (moves || (word & 0xffe0001f) == 0x8b20001f)
            return true;
    }
    return false;
}

bool idiom_loads_stack_pointer(enum isa isa, struct bytes before)
{
    if (isa_is_x86(isa))
        return x86_loads_stack_pointer(before, isa == ISA_X86_64);
    /* 32-bit Arm can load the stack pointer in the very instruction that jumps. */
    return isa != ISA_A64 || a64_loads_stack_pointer(before);
}

static bool is_fork(enum isa isa, uint32_t number)
{
    const uint32_t clone3 = 435;
    if (isa == ISA_X86_64)
        return (number >= 56 && number <= 58) || number == clone3;
    if (isa == ISA_A64)
        return number == 220 || number == clone3;
    return number == 2 || number == 120 || number == 190 || number == clone3;
}

/* The constant that an instruction at OFFSET puts where the kernel looks for the number of a call; or 0. */
static uint32_t number_set_at(enum isa isa, struct bytes code, size_t offset)
{
    uint32_t word = word_at(code, offset);
    switch (isa) {
    case ISA_A64: /* movz x8 */
        return (word & 0x7fe0001f) == 0x52800008 ? word >> 5 & 0xffff : 0;
    case ISA_A32: /* mov r7 */
        return (word & 0xffffff00) == 0xe3a07000 ? word & 0xff : 0;
    case ISA_T32: /* mov.w r7, or movs r7 */
        if ((word & 0xff00ffff) == 0x0700f04f)
            return word >> 16 & 0xff;
        return code.data[offset + 1] == 0x27 ? code.data[offset] : 0;
    default: /* mov to eax or rax */
        if (code.data[offset] == 0xb8)
            return word_at(code, offset + 1);
        return (word & 0xffffff) == 0xc0c748 ? word_at(code, offset + 3) : 0;
    }
}

bool idiom_asks_for_fork(enum isa isa, struct bytes before)
{
    size_t step = isa_alignment(isa);
    for (size_t end = before.size; end >= step; end -= step) {
        uint32_t number = number_set_at(isa, before, end - step);
        if (number)
            return is_fork(isa, number);
    }
    return false;
}

bool idiom_traps_speculation(enum isa isa, struct bytes after)
{
    uint32_t word = word_at(after, 0);
    /* int3, pause or lfence. */
    return isa_is_x86(isa) &&
           ((word & 0xff) == 0xcc || (word & 0xffff) == 0x90f3 || (word & 0xffffff) == 0xe8ae0f);
}

bool idiom_ends_signal(struct bytes code)
{
    /* A move of the call's number ends by the seventh byte, and syscall or int $0x80 follows. */
    static const char calls[][6] = {
        {0x0f, 0, 0, 0, 0x0f, 0x05}, {0x77, 0, 0, 0, '\xcd', '\x80'}, {'\xad', 0, 0, 0, '\xcd', '\x80'}};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (memmem(code.data, MIN(code.size, 9), calls[i], sizeof(calls[i])))
            return true;
    return false;
}
