/* The input is a jitdump file, whose code is sampled at several addresses and times. */
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"

#include <sys/mman.h>
#include <time.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    harness_write("jit-7.dump", (struct bytes){data, size});
    struct writer *writer = harness_start_recording(&(struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    });
    writer_record(writer, PERF_RECORD_TIME_CONV, 0, (uint64_t[]){1, 3, 0}, 3 * sizeof(uint64_t), NULL);
    writer_mmap(
        writer, &(struct writer_identity){.pid = 7, .tid = 7, .time = 1},
        &(struct writer_mapping){
            .start = 0x100000, .size = 0x1000, .protection = PROT_READ | PROT_EXEC, .path = "/jit-7.dump"});
    for (uint64_t i = 0; i < 16; i++) {
        uint64_t sample[] = {0x1000 + i % 4 * 0x11, UINT64_C(7) << 32 | 7, 10 + i * 10};
        writer_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sample, sizeof(sample), NULL);
    }
    harness_script(writer, "-F ip,sym,symoff,dso,srcline,insn");
    return 0;
}
