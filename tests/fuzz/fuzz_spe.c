/* The input is a byte that chooses options, a byte of settings, the words of the header, and Arm SPE trace.
 */
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"

#include <sys/mman.h>

enum {
    PMU_TYPE = 9,
    HEADER_WORDS = 11, /* version 2, with one CPU */
};

enum setting {
    SETTING_PER_CPU = 1 << 0,
    SETTING_NEW_HEADER = 1 << 1,
    SETTING_TWO_PIECES = 1 << 2,
    SETTING_SNAPSHOTS = 1 << 3, /* the pieces overlap */
    SETTING_NO_CONVERSION = 1 << 4,
};

static const char *const choices[] = {
    "",
    "--itrace=i1ifmtbaM -F +addr,+data_src,+weight,+phys_addr",
    "--itrace=i3iZ -F +insn",
    "--itrace=e",
    "--format=jsonl -F +addr,+data_src",
    "--format=folded",
    "-D",
};

static struct writer *start(unsigned settings, const uint8_t *header)
{
    uint64_t per_cpu = settings & SETTING_PER_CPU ? PERF_SAMPLE_TIME | PERF_SAMPLE_CPU : 0;
    struct writer *writer = harness_start_recording(&(struct perf_event_attr){
        .type = PMU_TYPE,
        .size = sizeof(struct perf_event_attr),
        .sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PHYS_ADDR | per_cpu,
        .sample_id_all = 1,
    });
    const uint64_t conversion[] = {0, 1, 0};
    if (!(settings & SETTING_NO_CONVERSION))
        writer_record(writer, PERF_RECORD_TIME_CONV, 0, conversion, sizeof(conversion), NULL);
    uint64_t info[1 + HEADER_WORDS] = {AUXTRACE_ARM_SPE, PMU_TYPE};
    if (settings & SETTING_NEW_HEADER)
        memcpy(info + 1, header, HEADER_WORDS * sizeof(uint64_t));
    writer_record(writer, PERF_RECORD_AUXTRACE_INFO, 0, info,
                  settings & SETTING_NEW_HEADER ? sizeof(info) : 3 * sizeof(uint64_t), NULL);

    struct writer_identity who = {.id = 1, .pid = 7, .tid = 7, .time = 1};
    writer_mmap(writer, &who,
                &(struct writer_mapping){
                    .start = 0x401000, .size = 0x1000, .protection = PROT_READ | PROT_EXEC, .path = "/code"});
    writer_record(writer, PERF_RECORD_SWITCH, 0, NULL, 0, &who);
    who.time = 110;
    writer_record(writer, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, (uint32_t[]){8, 8},
                  2 * sizeof(uint32_t), &who);
    return writer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t prefix = 2 + HEADER_WORDS * sizeof(uint64_t);
    if (size <= prefix)
        return 0;
    unsigned settings = data[1];
    struct bytes trace = {data + prefix, size - prefix};
    harness_write("code", trace);
    struct writer *writer = start(settings, data + 2);

    struct writer_aux aux = {.tid = 7, .cpu = settings & SETTING_PER_CPU ? 0 : -1};
    size_t first = settings & SETTING_TWO_PIECES ? trace.size / 16 * 8 : trace.size;
    writer_auxtrace(writer, &aux, (struct bytes){trace.data, first});
    if (first < trace.size) {
        aux.offset = settings & SETTING_SNAPSHOTS ? first / 2 : first;
        writer_auxtrace(writer, &aux, (struct bytes){trace.data + aux.offset, trace.size - aux.offset});
    }
    harness_script(writer, choices[data[0] % ARRAY_SIZE(choices)]);
    return 0;
}
