/* DWARF 5, section 6.4.2. */
#include "debuginfo/cfi.h"

#include "base/dwarf_numbers.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED = 8
};

/* .eh_frame_hdr would save this scan, but .debug_frame and static programs have none. */
void cfi_index(struct cfi *cfi, uint64_t lowest_code)
{
    struct cfi_description description = CFI_NOTHING_READ;
    for (struct reader section = reader_at(cfi->section.bytes, 0, cfi->section.swap);
         reader_left(&section);) {
        uint64_t offset = cfi->section.bytes.size - reader_left(&section);
        if (cfi_read_description(&cfi->section, &section, &description) && description.start >= lowest_code &&
            offset < NO_OWNER)
            address_ranges_add(&cfi->entries, description.start, description.start + description.size,
                               (uint32_t)offset);
    }
    address_ranges_settle(&cfi->entries);
}

struct interpreter {
    const struct cfi *cfi;
    const struct cfi_common *common;
    uint64_t location;
    struct frame_rule *rule;
    struct frame_rule initial;
    struct frame_rule remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static void set_rule(struct interpreter *run, uint64_t number, struct register_rule rule)
{
    if (number < ARCH_MAX_DWARF_REGISTERS)
        run->rule->registers[number] = rule;
}

static void restore_rule(struct interpreter *run, uint64_t number)
{
    if (number < ARCH_MAX_DWARF_REGISTERS)
        run->rule->registers[number] = run->initial.registers[number];
}

static struct register_rule read_expression(struct reader *reader, enum rule_kind kind)
{
    uint64_t size = read_uleb(reader);
    return (struct register_rule){
        .kind = (uint8_t)kind, .number = size, .expression = read_bytes(reader, size)};
}

static uint16_t read_register(struct reader *reader)
{
    uint64_t number = read_uleb(reader);
    return (uint16_t)MIN(number, UINT16_MAX);
}

/* The instructions whose first operand is the register that gets a rule. False if OPCODE is none of them. */
static bool run_register_instruction(struct interpreter *run, struct reader *reader, unsigned opcode)
{
    uint64_t number = read_uleb(reader), step = run->common->data_step;
    struct register_rule rule = {0};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule = (struct register_rule){read_leb128(reader, opcode == DW_CFA_offset_extended_sf) * step,
                                      .kind = RULE_AT_OFFSET};
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule = (struct register_rule){-read_uleb(reader) * step, .kind = RULE_AT_OFFSET};
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule = (struct register_rule){read_leb128(reader, opcode == DW_CFA_val_offset_sf) * step,
                                      .kind = RULE_IS_OFFSET};
        break;
    case DW_CFA_register:
        rule = (struct register_rule){.source = read_register(reader), .kind = RULE_IN_REGISTER};
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule = read_expression(reader, opcode == DW_CFA_expression ? RULE_AT_EXPRESSION : RULE_IS_EXPRESSION);
        break;
    case DW_CFA_undefined:
        rule.kind = RULE_UNDEFINED;
        break;
    case DW_CFA_same_value:
        break;
    case DW_CFA_restore_extended:
        restore_rule(run, number);
        return true;
    default:
        return false;
    }
    set_rule(run, number, rule);
    return true;
}

static bool run_extended_instruction(struct interpreter *run, struct reader *reader, unsigned opcode)
{
    struct register_rule *address = &run->rule->address;
    switch (opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_set_loc:
        run->location = cfi_read_pointer(&run->cfi->section, reader, run->common->pointer_encoding);
        return true;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        run->location += read_sized(reader, 1U << (opcode - DW_CFA_advance_loc1)) * run->common->code_step;
        return true;
    case DW_CFA_remember_state:
        if (run->remembered_count == MAX_REMEMBERED)
            return false;
        run->remembered[run->remembered_count++] = *run->rule;
        return true;
    case DW_CFA_restore_state:
        if (!run->remembered_count)
            return false;
        *run->rule = run->remembered[--run->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        address->kind = RULE_IN_REGISTER;
        address->source = read_register(reader);
        if (opcode == DW_CFA_def_cfa_register)
            return true;
        /* fall through */
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf: {
        bool is_factored = opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf;
        address->number = is_factored ? read_sleb(reader) * run->common->data_step : read_uleb(reader);
        return address->kind == RULE_IN_REGISTER;
    }
    case DW_CFA_def_cfa_expression:
        *address = read_expression(reader, RULE_IS_EXPRESSION);
        return true;
    case DW_CFA_AARCH64_negate_ra_state:
        run->rule->return_is_signed = !run->rule->return_is_signed;
        return true;
    case DW_CFA_GNU_args_size:
        read_uleb(reader);
        return true;
    default:
        return run_register_instruction(run, reader, opcode);
    }
}

static bool run_until(struct interpreter *run, struct reader reader, uint64_t address)
{
    while (reader_left(&reader) && run->location <= address) {
        unsigned opcode = read_u8(&reader), operand = opcode & 0x3f;
        if (opcode >= DW_CFA_restore)
            restore_rule(run, operand);
        else if (opcode >= DW_CFA_offset)
            set_rule(
                run, operand,
                (struct register_rule){read_uleb(&reader) * run->common->data_step, .kind = RULE_AT_OFFSET});
        else if (opcode >= DW_CFA_advance_loc)
            run->location += operand * run->common->code_step;
        else if (!run_extended_instruction(run, &reader, opcode))
            return false;
    }
    return !reader.failed;
}

bool cfi_describe(const struct cfi *cfi, uint64_t address, struct cfi_description *description)
{
    uint32_t offset = address_ranges_find(&cfi->entries, address);
    struct reader section = reader_at(cfi->section.bytes, offset, cfi->section.swap);
    *description = CFI_NOTHING_READ;
    return offset != NO_OWNER && cfi_read_description(&cfi->section, &section, description);
}

bool cfi_find(const struct cfi *cfi, uint64_t address, struct frame_rule *rule)
{
    struct cfi_description description;
    if (!cfi_describe(cfi, address, &description))
        return false;
    *rule = (struct frame_rule){
        .address.kind = RULE_UNDEFINED,
        .return_column = (uint8_t)description.common.return_column,
        .is_signal_frame = description.common.is_signal_frame,
    };
    struct interpreter run; /* too large to clear */
    run.cfi = cfi;
    run.common = &description.common;
    run.location = description.start;
    run.rule = rule;
    run.initial = *rule;
    run.remembered_count = 0;
    if (!run_until(&run, description.common.instructions, address))
        return false;
    run.initial = *rule;
    return run_until(&run, description.instructions, address);
}
