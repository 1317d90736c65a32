/* A program of its own, because LLVM is looked for once in a process. */
#include "support/test.h"

#include "disasm/disasm.h"

#include <stdlib.h>

TEST(raw_bytes_are_printed_and_the_package_is_named)
{
    setenv("RETREAD_LLVM", "/nonexistent/libLLVM.so", 1);
    struct warnings *warnings = warnings_create();
    struct disassembler *disassembler = disassembler_create(SYNTAX_ATT, warnings);
    CLEANUP(text_free) struct text text = {0};
    struct bytes code = {(uint8_t[]){0x1f, 0x20, 0x03, 0xd5, 0x00}, 5};
    assert_int_equal(disassemble(disassembler, ISA_A64, code, 0, NULL, &text), 4);
    assert_string_equal(text_string(&text), ".byte 0x1f,0x20,0x03,0xd5");
    assert_null(warnings_at(warnings, 1));
    const struct warning *warning = warnings_at(warnings, 0);
    assert_int_equal(warning->kind, WARNING_UNSUPPORTED);
    assert_non_null(strstr(warning->cause, "aarch64 instructions are shown as raw bytes"));
    assert_non_null(strstr(warning->cause, "install libllvm14"));
    disassembler_destroy(disassembler);
    warnings_destroy(warnings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(raw_bytes_are_printed_and_the_package_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
