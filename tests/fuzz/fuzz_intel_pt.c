/* The input is a byte that chooses options, a byte of trace settings, the program's code, and its trace. */
#include "fuzz/fuzz.h"
#include "fuzz/harness.h"

#include <sys/mman.h>

enum {
    CODE_ADDRESS = 0x400000,
    CODE_SIZE = 64,
    PMU_TYPE = 8,

    /* Bits of attr.config. */
    CYC = 1 << 1,
    POWER = 1 << 4,
    MTC = 1 << 9,
    TSC = 1 << 10,
    NO_RETURN_COMPRESSION = 1 << 11,
    MTC_PERIOD = 15 << 14,
};

enum setting {
    SETTING_TIMED = 1 << 0,
    SETTING_NO_RETURN_COMPRESSION = 1 << 1,
    SETTING_PER_CPU = 1 << 2,
    SETTING_SNAPSHOTS = 1 << 3, /* and the pieces overlap */
    SETTING_TWO_PIECES = 1 << 4,
    SETTING_EVENTS = 1 << 5,
    SETTING_NO_TNT = 1 << 6,
};

static const char *const choices[] = {
    "--insn-trace=raw --itrace=i0nse",
    "--itrace=bepwxoI -F +flags,+ipc",
    "--call-ret-trace",
    "--itrace=i3ig4l4e",
    "--itrace=i10nsy10nsAe -F +ipc",
    "--itrace=i0nseq",
    "--itrace=bqqZ",
    "-D",
};

static struct writer *start(unsigned settings)
{
    bool per_cpu = settings & SETTING_PER_CPU, events = settings & SETTING_EVENTS;
    uint64_t config = CYC | POWER | (settings & SETTING_TIMED ? TSC | MTC : 0) |
                      (settings & SETTING_NO_RETURN_COMPRESSION ? NO_RETURN_COMPRESSION : 0) |
                      (uint64_t)events << 31 | (uint64_t) !!(settings & SETTING_NO_TNT) << 55;
    struct writer *writer = harness_start_recording(&(struct perf_event_attr){
        .type = PMU_TYPE,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
        .sample_id_all = 1,
        .context_switch = per_cpu,
    });
    /* The kind of trace, then the words that decode/pt/config.c lists. */
    const uint64_t info[] = {AUXTRACE_INTEL_PT,
                             PMU_TYPE,
                             0,
                             1,
                             0,
                             true,
                             TSC,
                             NO_RETURN_COMPRESSION,
                             per_cpu ? 2 : 0,
                             !!(settings & SETTING_SNAPSHOTS),
                             per_cpu,
                             MTC,
                             MTC_PERIOD,
                             100,
                             2,
                             CYC,
                             24,
                             0,
                             events};
    writer_record(writer, PERF_RECORD_AUXTRACE_INFO, 0, info, sizeof(info), NULL);

    struct writer_identity who = {.id = 1, .pid = 7, .tid = 7, .time = 1};
    writer_mmap(
        writer, &who,
        &(struct writer_mapping){
            .start = CODE_ADDRESS, .size = 0x1000, .protection = PROT_READ | PROT_EXEC, .path = "/code"});
    writer_record(writer, PERF_RECORD_ITRACE_START, 0, (uint32_t[]){7, 7}, 2 * sizeof(uint32_t), &who);
    who.time = 0x2000;
    writer_record(writer, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, NULL, 0, &who);
    who.time = 0x3000;
    writer_record(writer, PERF_RECORD_SWITCH, 0, NULL, 0, &who);
    return writer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= 2 + CODE_SIZE)
        return 0;
    unsigned settings = data[1];
    harness_write("code", (struct bytes){data + 2, CODE_SIZE});
    struct writer *writer = start(settings);

    struct bytes trace = {data + 2 + CODE_SIZE, size - 2 - CODE_SIZE};
    struct writer_aux aux = {.tid = 7, .cpu = settings & SETTING_PER_CPU ? 0 : -1, .reference = 0x1000};
    size_t first = settings & SETTING_TWO_PIECES ? trace.size / 16 * 8 : trace.size;
    writer_auxtrace(writer, &aux, (struct bytes){trace.data, first});
    if (first < trace.size) {
        aux.offset = settings & SETTING_SNAPSHOTS ? first / 2 : first;
        writer_auxtrace(writer, &aux, (struct bytes){trace.data + aux.offset, trace.size - aux.offset});
    }
    harness_script(writer, choices[data[0] % ARRAY_SIZE(choices)]);
    return 0;
}
