/* Our own x86 length decoder and printer against Zydis, on random encodings. */
#include "support/test.h"

#include "disasm/x86.h"

#include <Zydis/Zydis.h>

enum {
    ROUNDS = 400000,
    CODE_SIZE = 32,
};

/* Random bytes, often behind the prefixes and escapes that pure chance would seldom combine. */
static void random_instruction(uint64_t *seed, uint8_t *code)
{
    static const uint8_t prefixes[] = {0x66, 0x66, 0xf2, 0xf3, 0x64, 0x67, 0x2e, 0xf0};
    static const uint8_t escapes[][2] = {{0x0f}, {0x0f}, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a},
                                         {0xc5}, {0xc4}, {0x62}, {0x8f}};
    for (size_t i = 0; i < CODE_SIZE; i++)
        code[i] = (uint8_t)random_next(seed);
    while (random_below(seed, 4) == 0)
        *code++ = prefixes[random_below(seed, ARRAY_SIZE(prefixes))];
    if (random_below(seed, 2))
        *code++ = (uint8_t)(0x40 + random_below(seed, 16));
    if (random_below(seed, 2)) {
        const uint8_t *escape = escapes[random_below(seed, ARRAY_SIZE(escapes))];
        memcpy(code, escape, escape[1] ? 2 : 1);
        if (*code == 0xc4 || *code == 0x62)
            code[1] &= 0xe3;
    }
}

static enum insn_kind kind_of(const ZydisDecodedInstruction *insn)
{
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return INSN_INTERRUPT_RETURN;
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return INSN_VM_ENTRY;
    case ZYDIS_MNEMONIC_XBEGIN: /* Zydis counts these as branches, but traces do not */
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_BOUND:
    case ZYDIS_MNEMONIC_RSM:
        return INSN_OTHER;
    default:
        break;
    }
    static const uint8_t kinds[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
        [ZYDIS_CATEGORY_COND_BR] = INSN_JUMP,        [ZYDIS_CATEGORY_UNCOND_BR] = INSN_JUMP,
        [ZYDIS_CATEGORY_CALL] = INSN_CALL,           [ZYDIS_CATEGORY_RET] = INSN_RETURN,
        [ZYDIS_CATEGORY_SYSCALL] = INSN_SYSCALL,     [ZYDIS_CATEGORY_SYSRET] = INSN_SYSRET,
        [ZYDIS_CATEGORY_INTERRUPT] = INSN_INTERRUPT,
    };
    return kinds[insn->meta.category];
}

static void check_lengths(enum isa isa, ZydisMachineMode mode, ZydisStackWidth width)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, mode, width);
    uint64_t seed = isa, address = 0x80000000;
    size_t checked = 0;
    for (int i = 0; i < ROUNDS; i++) {
        uint8_t code[CODE_SIZE];
        random_instruction(&seed, code);
        struct insn ours;
        bool decoded = insn_decode(isa, (struct bytes){code, sizeof(code)}, address, &ours);
        ZydisDecodedInstruction theirs;
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, sizeof(code), &theirs)) ||
            theirs.meta.isa_ext == ZYDIS_ISA_EXT_KNC || theirs.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
            continue;
        checked++;
        assert_true(decoded);
        assert_int_equal(ours.length, theirs.length);
        assert_int_equal(ours.kind, kind_of(&theirs));
        if (ours.kind != INSN_OTHER) {
            uint64_t target = address + theirs.length + theirs.raw.imm[0].value.u;
            assert_int_equal(ours.indirect, !theirs.raw.imm[0].is_relative);
            assert_int_equal(ours.conditional, theirs.meta.category == ZYDIS_CATEGORY_COND_BR);
            assert_true(ours.indirect || ours.target == target);
            assert_true(ours.kind > INSN_RETURN ||
                        ours.far == (theirs.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR));
        }
        assert_true(insn_decode(isa, (struct bytes){code, theirs.length}, address, &ours));
        assert_false(insn_decode(isa, (struct bytes){code, theirs.length - 1U}, address, &ours));
    }
    assert_true(checked > ROUNDS / 2);
}

TEST(lengths_and_branches_agree_with_zydis)
{
    check_lengths(ISA_X86_64, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    check_lengths(ISA_X86_32, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    check_lengths(ISA_X86_16, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
}

TEST(the_fast_printer_agrees_with_the_general_one)
{
    uint64_t seed = 1;
    size_t checked = 0;
    for (int i = 0; i < 2 * ROUNDS; i++) {
        uint8_t code[CODE_SIZE];
        random_instruction(&seed, code);
        char fast_text[LINE_ROOM], general_text[LINE_ROOM];
        struct disasm_line fast = {fast_text, 0x401000}, general = {general_text, 0x401000};
        struct bytes bytes = {code, 1 + random_below(&seed, sizeof(code))};
        size_t length = x86_print_common(bytes, &fast);
        if (!length)
            continue;
        checked++;
        size_t general_length = x86_print(ISA_X86_64, SYNTAX_ATT, bytes, &general);
        *fast.end = *general.end = '\0';
        assert_string_equal(fast_text, general_text);
        assert_int_equal(length, general_length);
        assert_int_equal(fast.has_target, general.has_target);
        assert_true(!fast.has_target || fast.target == general.target);
    }
    assert_true(checked > ROUNDS / 4);
}

TEST(any_bytes_give_some_text_within_the_room)
{
    uint64_t seed = 2;
    for (int i = 0; i < ROUNDS; i++) {
        uint8_t code[CODE_SIZE];
        random_instruction(&seed, code);
        char text[LINE_ROOM];
        struct disasm_line line = {text};
        enum isa isa = ISA_X86_16 + random_below(&seed, 3);
        if (x86_print(isa, random_below(&seed, 2), (struct bytes){code, sizeof(code)}, &line))
            assert_in_range(line.end - text, 2, LINE_ROOM / 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_and_branches_agree_with_zydis),
        cmocka_unit_test(the_fast_printer_agrees_with_the_general_one),
        cmocka_unit_test(any_bytes_give_some_text_within_the_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
