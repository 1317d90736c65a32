#include "support/test.h"

#include "disasm/disasm.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ADDRESS = 0x401000
};

static void name_target(UNUSED void *context, uint64_t address, struct text *out)
{
    text_printf(out, " <main+0x%" PRIx64 ">", address - ADDRESS);
}

/* Disassembles all of HEX, and compares the instructions, joined by "; ". Only x86 needs no LLVM. */
static void expect(enum isa isa, enum disasm_syntax syntax, const char *hex, const char *expected)
{
    if (!isa_is_x86(isa))
        needs_llvm();
    uint8_t code[64];
    size_t size = 0;
    for (char *end; *hex; hex = end)
        code[size++] = (uint8_t)strtoul(hex, &end, 16);
    struct warnings *warnings = warnings_create();
    struct disassembler *disassembler = disassembler_create(syntax, warnings);
    struct text text = {0};
    for (size_t done = 0; done < size;) {
        text_add_string(&text, done ? "; " : "");
        done += disassemble(disassembler, isa, (struct bytes){code + done, size - done}, ADDRESS + done,
                            &(struct target_namer){name_target}, &text);
    }
    assert_null(warnings_at(warnings, 0));
    assert_string_equal(text_string(&text), expected);
    text_free(&text);
    disassembler_destroy(disassembler);
    warnings_destroy(warnings);
}

TEST(x86_in_both_syntaxes)
{
    static const char *const cases[][3] = {
        {"48 89 e7", "mov %rsp,%rdi", "mov rdi,rsp"},
        {"eb 0e", "jmp 401010 <main+0x10>", "jmp 401010 <main+0x10>"},
        {"ff 15 1a 00 00 00", "call *0x1a(%rip) # 401020 <main+0x20>",
         "call QWORD PTR [rip+0x1a] # 401020 <main+0x20>"},
        {"0f b6 44 8b f8", "movzbl -0x8(%rbx,%rcx,4),%eax", "movzx eax,BYTE PTR [rbx+rcx*4-0x8]"},
        {"48 98", "cltq", "cdqe"},
        {"48 83 e4 f0", "and $0xfffffffffffffff0,%rsp", "and rsp,0xfffffffffffffff0"},
        {"f0 83 07 01", "lock addl $0x1,(%rdi)", "lock add DWORD PTR [rdi],0x1"},
        {"f3 48 ab", "rep stos %rax,%es:(%rdi)", "rep stos QWORD PTR es:[rdi],rax"},
        {"64 48 8b 04 25 28 00 00 00", "mov %fs:0x28,%rax", "mov rax,QWORD PTR fs:0x28"},
        {"3e ff e0", "notrack jmp *%rax", "notrack jmp rax"},
        {"de e9", "fsubrp %st,%st(1)", "fsubp st(1),st"},
        {"dd ee", "fucomp %st(6)", "fucomp st(6)"},
        {"0f 01 c9", "mwait %eax,%ecx", "mwait"},
        {"f2 0f c2 c1 01", "cmpltsd %xmm1,%xmm0", "cmpltsd xmm0,xmm1"},
        {"62 f1 7c d9 58 07", "vaddps (%rdi){1to16},%zmm0,%zmm0{%k1}{z}",
         "vaddps zmm0{k1}{z},zmm0,DWORD BCST [rdi]"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        expect(ISA_X86_64, SYNTAX_ATT, cases[i][0], cases[i][1]);
        expect(ISA_X86_64, SYNTAX_INTEL, cases[i][0], cases[i][2]);
    }
}

TEST(x86_in_smaller_modes)
{
    expect(ISA_X86_32, SYNTAX_ATT, "40 a1 10 00 00 00", "inc %eax; mov 0x10,%eax");
    expect(ISA_X86_16, SYNTAX_ATT, "8b 40 02 ea 10 00 00 f0", "mov 0x2(%bx,%si),%ax; ljmp $0xf000,$0x10");
}

TEST(what_cannot_be_decoded_is_shown_as_bytes)
{
    needs_llvm(); /* which is asked about x86 bytes that Zydis does not know */
    expect(ISA_X86_64, SYNTAX_ATT, "06 90 e8", ".byte 0x06; nop; .byte 0xe8");
    expect(ISA_UNKNOWN, SYNTAX_ATT, "01 ff", ".byte 0x01; .byte 0xff");
    expect(ISA_A64, SYNTAX_ATT, "1f 20", ".byte 0x1f,0x20");
}

TEST(other_architectures_name_their_targets)
{
    expect(ISA_A64, SYNTAX_ATT, "04 00 00 94 00 00 00 b0 ff ff ff ff",
           "bl 401010 <main+0x10>; adrp x0, 402000 <main+0x1000>; .byte 0xff,0xff,0xff,0xff");
    expect(ISA_A32, SYNTAX_ATT, "02 00 00 1b", "blne 401010 <main+0x10>");
    expect(ISA_PPC32, SYNTAX_ATT, "40 9e 00 10 7c 08 02 a6", "bne cr7, 401010 <main+0x10>; mflr r0");
    expect(ISA_PPC64LE, SYNTAX_ATT, "20 00 82 4d 01 00 00 44", "beqlr; scv 0");
    expect(ISA_RISCV64, SYNTAX_ATT, "01 c9 82 80", "beqz a0, 401010 <main+0x10>; ret");
    expect(ISA_S390X, SYNTAX_ATT, "c0 e5 00 00 00 08", "brasl %r14, 401010 <main+0x10>");
}

TEST(thumb_conditions_last_for_their_it_block)
{
    expect(ISA_T32, SYNTAX_ATT, "0c bf 01 20 02 20 03 20", "ite eq; moveq r0, #1; movne r0, #2; movs r0, #3");
}

TEST(an_it_block_does_not_reach_other_addresses)
{
    expect(ISA_T32, SYNTAX_ATT, "00 bf", "nop");
    struct disassembler *disassembler = disassembler_create(SYNTAX_ATT, NULL);
    CLEANUP(text_free) struct text text = {0};
    disassemble(disassembler, ISA_T32, (struct bytes){(uint8_t[]){0x01, 0xbf}, 2}, ADDRESS, NULL, &text);
    text.size = 0;
    disassemble(disassembler, ISA_T32, (struct bytes){(uint8_t[]){0x03, 0x20}, 2}, ADDRESS + 8, NULL, &text);
    assert_string_equal(text_string(&text), "movs r0, #3");
    disassembler_destroy(disassembler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_in_both_syntaxes),
        cmocka_unit_test(x86_in_smaller_modes),
        cmocka_unit_test(what_cannot_be_decoded_is_shown_as_bytes),
        cmocka_unit_test(other_architectures_name_their_targets),
        cmocka_unit_test(thumb_conditions_last_for_their_it_block),
        cmocka_unit_test(an_it_block_does_not_reach_other_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
