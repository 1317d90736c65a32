/* A program of its own, because LLVM is looked for once in a process. */
#include "support/test.h"

#include "disasm/disasm.h"

#include <stdlib.h>

TEST(raw_bytes_are_printed_and_the_package_is_named)
{
    setenv("RETREAD_LLVM", "/nonexistent/libLLVM.so", 1);
    struct notes *notes = notes_create();
    struct disassembler *disassembler = disassembler_create(SYNTAX_ATT, notes);
    CLEANUP(text_free) struct text text = {0};
    struct bytes code = {(uint8_t[]){0x1f, 0x20, 0x03, 0xd5, 0x00}, 5};
    assert_int_equal(disassemble(disassembler, ISA_A64, code, 0, NULL, &text), 4);
    assert_string_equal(text_string(&text), ".byte 0x1f,0x20,0x03,0xd5");
    size_t count;
    const char *const *list = notes_list(notes, &count);
    assert_int_equal(count, 1);
    assert_non_null(strstr(list[0], "aarch64 instructions are shown as raw bytes"));
    assert_non_null(strstr(list[0], "install libllvm14"));
    disassembler_destroy(disassembler);
    notes_destroy(notes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(raw_bytes_are_printed_and_the_package_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
