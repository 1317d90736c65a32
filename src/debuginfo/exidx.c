/* Exception Handling ABI for the Arm Architecture, sections 6 and 10. */
#include "debuginfo/exidx.h"

#include "arch/bits.h"
#include "base/dwarf_numbers.h"
#include "base/search.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    ENTRY_SIZE = 8,
    CANNOT_UNWIND = 1,
    FINISH = 0xb0,
    MAX_INSTRUCTIONS = 3 + 4 * 255,
};

static uint32_t word_at(const struct elf_file *elf, uint64_t address)
{
    struct reader reader = reader_at(elf_file_bytes_at(elf, address, 4), 0, elf_file_is_swapped(elf));
    return read_u32(&reader);
}

/* Where the 31-bit offset at ADDRESS leads. */
static uint32_t follow(const struct elf_file *elf, uint64_t address)
{
    return (uint32_t)(address + sign_extend(word_at(elf, address), 31));
}

/* The address of the word that says how to unwind at ADDRESS, or 0. */
static uint64_t find_entry(const struct elf_file *elf, uint64_t address)
{
    const struct elf_section *index = elf_file_section(elf, ".ARM.exidx");
    size_t low = partition_point(i, index ? index->header.sh_size / ENTRY_SIZE : 0,
                                 follow(elf, index->header.sh_addr + i * ENTRY_SIZE) <= address);
    uint64_t entry = low ? index->header.sh_addr + low * ENTRY_SIZE - 4 : 0;
    if (!entry || word_at(elf, entry) == CANNOT_UNWIND)
        return 0;
    return word_at(elf, entry) >> 31 ? entry : follow(elf, entry);
}

/* Unpacks the instructions, which fill words from their high end, and returns how many bytes they are. */
static size_t gather_instructions(const struct elf_file *elf, uint64_t entry, uint8_t *instructions)
{
    uint32_t word = word_at(elf, entry);
    unsigned in_first = 3, more_words = 0;
    if (!(word >> 31)) { /* the address of a personality routine comes first */
        word = word_at(elf, entry += 4);
        more_words = word >> 24;
    } else if (bit_field(word, 27, 24)) {
        in_first = 2;
        more_words = bit_field(word, 23, 16);
    }
    size_t count = 0;
    for (unsigned i = 0; i <= more_words; i++, word = word_at(elf, entry += 4))
        for (unsigned left = i ? 4 : in_first; left; left--)
            instructions[count++] = (uint8_t)(word >> (left - 1) * 8);
    return count;
}

/* Until the end, offsets count from the register that the frame's address is based on. */
static void pop(struct frame_rule *rule, unsigned mask)
{
    for (unsigned number = 0; number <= PC; number++) {
        if (mask >> number & 1) {
            rule->registers[number] = (struct register_rule){rule->address.number, .kind = RULE_AT_OFFSET};
            rule->address.number += 4;
        }
    }
}

static bool run_instruction(struct reader *reader, unsigned opcode, struct frame_rule *rule)
{
    uint64_t *offset = &rule->address.number;
    unsigned mask;
    switch (opcode) {
    case 0x00 ... 0x3f:
        *offset += opcode * 4 + 4;
        return true;
    case 0x40 ... 0x7f:
        *offset -= (opcode & 0x3f) * 4 + 4;
        return true;
    case 0x80 ... 0x8f:
        mask = (opcode & 0xf) << 8 | read_u8(reader);
        pop(rule, mask << 4);
        return mask;
    case 0x90 ... 0x9f:
        rule->address = (struct register_rule){.kind = RULE_IN_REGISTER, .source = opcode & 0xf};
        return true;
    case 0xa0 ... 0xaf:
        pop(rule, ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << LR : 0));
        return true;
    case 0xb1:
        pop(rule, read_u8(reader) & 0xfU);
        return true;
    case 0xb2:
        *offset += 0x204 + read_uleb(reader) * 4;
        return true;
    case 0xb3: /* these and the rest pop floating-point registers */
    case 0xc8:
    case 0xc9:
        *offset += (read_u8(reader) & 0xfU) * 8 + (opcode == 0xb3 ? 12U : 8U);
        return true;
    case 0xb8 ... 0xbf:
    case 0xd0 ... 0xd7:
        *offset += (opcode & 7) * 8 + (opcode < 0xd0 ? 12U : 8U);
        return true;
    default:
        return false;
    }
}

bool exidx_find(const struct elf_file *elf, uint64_t address, struct frame_rule *rule)
{
    uint64_t entry = find_entry(elf, address);
    if (!entry)
        return false;
    uint8_t instructions[MAX_INSTRUCTIONS];
    struct reader reader = reader_make(instructions, gather_instructions(elf, entry, instructions), false);
    *rule = (struct frame_rule){.address = {.kind = RULE_IN_REGISTER, .source = SP}};
    for (unsigned opcode; reader_left(&reader) && (opcode = read_u8(&reader)) != FINISH;)
        if (!run_instruction(&reader, opcode, rule))
            return false;
    for (unsigned number = 0; number <= PC; number++)
        rule->registers[number].number -= rule->address.number;
    rule->return_column = rule->registers[PC].kind == RULE_SAME ? LR : PC;
    rule->is_signal_frame = rule->return_column == PC && rule->registers[SP].kind != RULE_SAME;
    return !reader.failed;
}
