/* The input has the debug sections of a program, whose source lines and inlined functions are looked up. */
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"
#include "fuzz/wrapper.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct wrapped_program program = wrap_sections((struct bytes){data, size});
    /* The file is also its own split file, package and supplement. */
    static const char *const names[] = {"code", "code.dwo", "code.dwp", "code.sup"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        harness_write(names[i], text_bytes(&program.file));
    text_free(&program.file);

    struct writer *writer = harness_start_recording(&(struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                       PERF_SAMPLE_CALLCHAIN,
        .sample_regs_user = 0x180, /* the stack pointer and the instruction pointer */
        .sample_stack_user = 8,
    });
    map_wrapped_program(writer);
    /* Only a stack that was unwound has inlined functions. */
    for (uint64_t ip = WRAPPED_TEXT; ip < WRAPPED_TEXT + WRAPPED_TEXT_SIZE; ip += 7) {
        uint64_t sample[] = {ip, UINT64_C(7) << 32 | 7, 0, PERF_SAMPLE_REGS_ABI_64, 0x7000, ip, 8, 0, 8};
        writer_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sample, sizeof(sample), NULL);
    }
    harness_script(writer,
                   data[0] & 8 ? "-F ip,sym,srcline --no-demangle" : "-F ip,sym,srcline --full-source-path");
    return 0;
}
