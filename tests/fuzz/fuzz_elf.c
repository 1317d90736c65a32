/*
 * The input is an ELF file, which is sampled all over. A spare byte of its header chooses a command, and
 * whether it is a program, a kernel or a module.
 */
#include "cli/commands.h"
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"

#include <elf.h>
#include <sys/mman.h>

#define PROGRAM UINT64_C(0x400000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)

enum {
    SAMPLE_COUNT = 96
};

static const struct {
    uint64_t start;
    const struct command *command;
    const char *options;
} choices[] = {
    {PROGRAM, &script_command, "-F ip,sym,symoff,dsoff,insn,srcline"},
    {PROGRAM, &script_command, "--format=folded"},
    {PROGRAM, &annotate_command, "--stdio --no-source --stdio-color=never"},
    {KERNEL, &script_command, "-F ip,sym,symoff,insn,srcline --vmlinux vmlinux"},
    {MODULE, &script_command, "-F ip,sym,symoff,insn,srcline"},
    {MODULE, &annotate_command, "--stdio2 --no-source --stdio-color=never"},
};

static void map_into_kernel(struct writer *writer, uint64_t start, uint64_t offset, const char *path)
{
    CLEANUP(text_free) struct text body = {0};
    put_u32(&body, UINT32_MAX);
    put_u32(&body, 0);
    put_u64(&body, start);
    put_u64(&body, 0x100000);
    put_u64(&body, offset);
    text_add(&body, path, strlen(path) + 1);
    writer_record(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, body.data, body.size, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t choice = size > EI_PAD ? data[EI_PAD] % ARRAY_SIZE(choices) : 0;
    uint64_t start = choices[choice].start;
    harness_write(start == PROGRAM  ? "code"
                  : start == KERNEL ? "vmlinux"
                                    : "code.ko",
                  (struct bytes){data, size});
    struct writer *writer = harness_start_recording(&(struct perf_event_attr){
        .size = sizeof(struct perf_event_attr), .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID});
    if (start == PROGRAM)
        writer_mmap(
            writer, &(struct writer_identity){.pid = 7, .tid = 7},
            &(struct writer_mapping){
                .start = start, .size = 0x100000, .protection = PROT_READ | PROT_EXEC, .path = "/code"});
    else
        map_into_kernel(writer, KERNEL, KERNEL, "[kernel.kallsyms]_text");
    if (start == MODULE)
        map_into_kernel(writer, MODULE, 0, "/code.ko");
    /* In the kernel, addresses count from the start of the code, and not of the file. */
    uint64_t reach = start == PROGRAM ? size : size / 8;
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        uint64_t sample[] = {start + reach * i / SAMPLE_COUNT, UINT64_C(7) << 32 | 7};
        writer_record(writer, PERF_RECORD_SAMPLE,
                      start == PROGRAM ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL, sample,
                      sizeof(sample), NULL);
    }
    harness_run(writer, choices[choice].command, choices[choice].options);
    return 0;
}
