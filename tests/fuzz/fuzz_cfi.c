/* The input has the unwinding tables of a program, by which stacks are unwound and handlers are found. */
#include "debuginfo/lsda.h"
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"
#include "fuzz/wrapper.h"

enum {
    REGISTER_COUNT = 40,
    STACK = 0x7000,
    STACK_WORDS = 32,
};

static void find_handlers(struct bytes contents)
{
    struct file_view *view = file_view_of_bytes(contents);
    struct elf_file elf;
    REQUIRE(elf_file_open(&elf, view));
    struct cfi cfi = {cfi_eh_frame(&elf)};
    cfi_index(&cfi, 0);
    for (uint64_t address = WRAPPED_TEXT, pad; address < WRAPPED_TEXT + WRAPPED_TEXT_SIZE; address += 5)
        lsda_landing_pad(&elf, &cfi, address, &pad);
    address_ranges_free(&cfi.entries);
    elf_file_close(&elf);
    file_view_close(view);
}

/* Words on the stack point into the code and further up the stack in turn. Most registers do the latter. */
static void add_sample(struct writer *writer, const struct arch *arch, uint64_t ip)
{
    CLEANUP(text_free) struct text sample = {0};
    put_u64(&sample, ip);
    put_u64(&sample, UINT64_C(7) << 32 | 7);
    put_u64(&sample, 0); /* the length of the kernel's call chain */
    put_u64(&sample, arch->pointer_size == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        bool may_be_link = i == 14 || i == 30 || i == 36 || i == 1;
        put_u64(&sample, i == arch->ip_register   ? ip
                         : i == arch->sp_register ? STACK
                         : may_be_link            ? ip ^ 0x44
                                                  : STACK + 16);
    }
    put_u64(&sample, STACK_WORDS * (uint64_t)arch->pointer_size);
    for (uint64_t i = 0; i < STACK_WORDS; i++) {
        uint64_t word =
            i % 2 ? WRAPPED_TEXT + (ip + i * 12) % WRAPPED_TEXT_SIZE : STACK + (i + 4) * arch->pointer_size;
        if (arch->pointer_size == 8)
            put_u64(&sample, word);
        else
            put_u32(&sample, (uint32_t)word);
    }
    put_u64(&sample, STACK_WORDS * (uint64_t)arch->pointer_size);
    writer_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sample.data, sample.size, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct wrapped_program program = wrap_sections((struct bytes){data, size});
    harness_write("code", text_bytes(&program.file));
    find_handlers(text_bytes(&program.file));
    text_free(&program.file);

    struct writer *writer = harness_start_recording_of(
        program.arch->name, &(struct perf_event_attr){
                                .size = sizeof(struct perf_event_attr),
                                .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER |
                                               PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN,
                                .sample_regs_user = (UINT64_C(1) << REGISTER_COUNT) - 1,
                                .sample_stack_user = STACK_WORDS * 8,
                            });
    map_wrapped_program(writer);
    for (uint64_t ip = WRAPPED_TEXT; ip < WRAPPED_TEXT + WRAPPED_TEXT_SIZE; ip += 12)
        add_sample(writer, program.arch, ip);
    harness_script(writer, "-F ip --no-inline");
    return 0;
}
