#include "support/test.h"

#include "arch/arch.h"

#include <elf.h>
#include <string.h>

TEST(names_are_normalised)
{
    static const char *const cases[][2] = {
        {"i386", "i686"},     {"i686", "i686"},       {"x86_64", "x86_64"},   {"armv7l", "armv7l"},
        {"armv8l", "armv7l"}, {"arm64", "aarch64"},   {"aarch64", "aarch64"}, {"ppc", "ppc"},
        {"ppc64", "ppc64"},   {"ppc64le", "ppc64le"}, {"riscv64", "riscv64"}, {"s390x", "s390x"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(arch_find(cases[i][0])->name, cases[i][1]);
    assert_string_equal(arch_from_elf(EM_PPC64, true, false)->name, "ppc64le");
    assert_string_equal(arch_from_elf(EM_PPC64, true, true)->name, "ppc64");
    assert_null(arch_from_elf(EM_MIPS, true, true));
    assert_null(arch_find("mips64"));
}

TEST(an_unsupported_architecture_is_named_beside_the_others)
{
    struct error *error = arch_unsupported("mips64");
    assert_int_equal(error->kind, ERROR_UNSUPPORTED);
    assert_string_equal(error->cause, "the architecture 'mips64' is not supported");
    assert_string_equal(error->remedy,
                        "these are: x86_64, i686, armv7l, aarch64, ppc, ppc64, ppc64le, riscv64, s390x");
    error_free(error);
}

TEST(the_stack_and_instruction_pointers_have_their_names)
{
    static const char *const cases[][3] = {
        {"x86_64", "SP", "IP"}, {"i686", "SP", "IP"},    {"armv7l", "sp", "pc"}, {"aarch64", "sp", "pc"},
        {"ppc64", "r1", "nip"}, {"riscv64", "sp", "pc"}, {"s390x", "R15", "PC"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct arch *arch = arch_find(cases[i][0]);
        assert_string_equal(arch_register_name(arch, arch->sp_register), cases[i][1]);
        assert_string_equal(arch_register_name(arch, arch->ip_register), cases[i][2]);
    }
    assert_string_equal(arch_register_name(arch_find("x86_64"), 35), "XMM1");
    assert_string_equal(arch_register_name(arch_find("x86_64"), 24), "unknown");
    assert_string_equal(arch_register_name(NULL, 0), "unknown");
}

/* Those that no C library has; tests/disasm checks the rest against objdump. */
TEST(rare_branches_have_their_kind_and_length)
{
    static const struct {
        enum isa isa;
        enum insn_kind kind;
        uint8_t length, code[INSN_MAX_LENGTH];
    } cases[] = {
        {ISA_X86_64, INSN_INTERRUPT_RETURN, 4, {0xf2, 0x0f, 0x01, 0xca}},  /* erets */
        {ISA_X86_64, INSN_OTHER, 3, {0x0f, 0x01, 0xca}},                   /* clac */
        {ISA_X86_64, INSN_JUMP, 11, {0xd5, 0x00, 0xa1}},                   /* jmpabs */
        {ISA_X86_64, INSN_CALL, 4, {0xd5, 0x10, 0xff, 0xd0}},              /* call *%r16 */
        {ISA_X86_64, INSN_OTHER, 7, {0x62, 0xf4, 0x7c, 0x18, 0x83, 0xc0}}, /* add $0,%eax,%eax */
        {ISA_A64, INSN_INTERRUPT_RETURN, 4, {0xe0, 0x03, 0x9f, 0xd6}},     /* eret */
        {ISA_A64, INSN_RETURN, 4, {0xff, 0x0b, 0x5f, 0xd6}},               /* retaa */
        {ISA_A64, INSN_CALL, 4, {0x01, 0x08, 0x3f, 0xd7}},                 /* blraa */
        {ISA_A64, INSN_SYSCALL, 4, {0x01, 0x00, 0x00, 0xd4}},
        {ISA_A32, INSN_INTERRUPT_RETURN, 4, {0x04, 0xf0, 0x5e, 0xe2}}, /* subs pc, lr, #4 */
        {ISA_A32, INSN_SYSCALL, 4, {0x00, 0x00, 0x00, 0xef}},
        {ISA_T32, INSN_SYSCALL, 2, {0x00, 0xdf}},
        {ISA_PPC64, INSN_INTERRUPT_RETURN, 4, {0x4c, 0x00, 0x00, 0x24}},   /* rfid */
        {ISA_PPC64, INSN_OTHER, 8, {0x06, 0x00, 0x00, 0x00, 0x38, 0x60}},  /* pli */
        {ISA_RISCV64, INSN_INTERRUPT_RETURN, 4, {0x73, 0x00, 0x20, 0x10}}, /* sret */
        {ISA_S390X, INSN_SYSCALL, 2, {0x0a, 0x01}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct insn insn;
        assert_true(insn_decode(cases[i].isa, (struct bytes){cases[i].code, INSN_MAX_LENGTH}, 0, &insn));
        assert_int_equal(insn.kind, cases[i].kind);
        assert_int_equal(insn.length, cases[i].length);
        assert_false(insn_decode(cases[i].isa, (struct bytes){cases[i].code, insn.length - 1U}, 0, &insn));
    }
}

TEST(a_run_of_prefixes_is_not_an_instruction)
{
    uint8_t code[64];
    struct insn insn;
    for (int prefix = 0x48; prefix <= 0x66; prefix += 0x66 - 0x48)
        assert_false(insn_decode(ISA_X86_64, (struct bytes){memset(code, prefix, 64), 64}, 0, &insn));
}

TEST(a_riscv_call_in_two_instructions_has_a_target)
{
    const uint8_t code[] = {0x97, 0x10, 0x00, 0x00, 0xe7, 0x80, 0x00, 0xff}; /* auipc ra,1; jalr -16(ra) */
    uint64_t target;
    assert_true(insn_pair_target(ISA_RISCV64, (struct bytes){code, 8}, 0x10000, &target));
    assert_int_equal(target, 0x10ff0);
    assert_false(insn_pair_target(ISA_RISCV64, (struct bytes){code, 4}, 0x10000, &target));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_normalised),
        cmocka_unit_test(an_unsupported_architecture_is_named_beside_the_others),
        cmocka_unit_test(the_stack_and_instruction_pointers_have_their_names),
        cmocka_unit_test(rare_branches_have_their_kind_and_length),
        cmocka_unit_test(a_run_of_prefixes_is_not_an_instruction),
        cmocka_unit_test(a_riscv_call_in_two_instructions_has_a_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
