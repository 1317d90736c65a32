/* The decoder against libipt, and both against the path that ran, on streams from libipt's encoder. */
#include "base/file.h"
#include "image/image.h"
#include "perfdata/writer.h"
#include "pipeline/pipeline.h"
#include "support/pt_model.h"
#include "support/test.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PMU_TYPE = 8,
    PID = 7,
    /* Bits of attr.config. */
    CYC = 1 << 1,
    MTC = 1 << 9,
    TSC = 1 << 10,
    NO_RETURN_COMPRESSION = 1 << 11,
    MTC_PERIOD = 1 << 14,
};

struct temporary {
    char *path;
    int fd;
};

struct decoded {
    model_path path;
    unsigned errors;
};

static struct temporary temporary_create(void)
{
    const char *directory = getenv("TMPDIR");
    char *path = xasprintf("%s/retread-test.XXXXXX", directory ? directory : "/tmp");
    int fd = mkstemp(path);
    assert_true(fd >= 0);
    return (struct temporary){path, fd};
}

static void temporary_remove(struct temporary file)
{
    close(file.fd);
    unlink(file.path);
    free(file.path);
}

static void write_recording(int fd, const char *code, const struct model_run *run,
                            const struct model_choices *choices)
{
    struct writer *writer = writer_create(fd, "perf.data");
    struct perf_event_attr attr = {
        .type = PMU_TYPE,
        .size = sizeof(attr),
        .config = (choices->timed ? TSC | MTC | MODEL_MTC_SHIFT * MTC_PERIOD : 0U) |
                  (choices->counts_cycles ? CYC : 0U) |
                  (choices->compresses_returns ? 0U : NO_RETURN_COMPRESSION),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER,
        .sample_id_all = 1,
    };
    writer_add_event(writer, &attr, "intel_pt//", &(uint64_t){1}, 1);
    put_feature_string(writer_feature(writer, FEATURE_ARCH), "x86_64");
    /* The kind of trace, then the words that decode/pt/config.c lists. */
    const uint64_t info[] = {
        AUXTRACE_INTEL_PT, PMU_TYPE,      0, 1,   0, true, TSC, NO_RETURN_COMPRESSION, 0, false, false, MTC,
        15 * MTC_PERIOD,   MODEL_CRYSTAL, 1, CYC, 10};
    writer_record(writer, PERF_RECORD_AUXTRACE_INFO, 0, info, sizeof(info), NULL);
    for (size_t i = 0; i < MODEL_REGIONS; i++)
        writer_mmap(writer, &(struct writer_identity){.id = 1, .pid = PID, .tid = PID, .time = 1},
                    &(struct writer_mapping){model_addresses[i], MODEL_REGION_SIZE, i * MODEL_REGION_SIZE,
                                             .protection = PROT_READ | PROT_EXEC, .path = code});
    writer_auxtrace(writer, &(struct writer_aux){.tid = PID, .cpu = -1, .reference = 1},
                    (struct bytes){run->trace.items, run->trace.count});
    assert_null(writer_finish(writer));
}

static void *use_context(void *context)
{
    return context;
}

static void on_run(void *worker, const struct run *run, UNUSED struct text *out)
{
    struct decoded *decoded = worker;
    for (size_t i = 0; i < run->count; i++) {
        const struct block *block = step_block(run->steps[i]);
        struct model_step step = {
            .ip = step_address(run->steps[i]),
            .bits = block->isa == ISA_X86_64   ? 64
                    : block->isa == ISA_X86_32 ? 32
                                               : 16,
            .in_transaction = run->item->flags & BRANCH_FLAG_IN_TX,
        };
        for (unsigned n = 0; n < block->count; n++, step.ip += step.size) {
            step.size = block_lengths(block)[n];
            vec_push(&decoded->path, step);
        }
    }
}

static void on_error(void *worker, UNUSED const struct flow_item *item, UNUSED struct text *out)
{
    ((struct decoded *)worker)->errors++;
}

static struct decoded decode(const char *path, const char *letters, unsigned jobs)
{
    struct decoded decoded = {0};
    struct pipeline_options options = {{.warnings = warnings_create()}, {.jobs = jobs, .wants_runs = true}};
    struct session_options *input = &options.session;
    struct pipeline pipeline;
    assert_null(itrace_parse(letters, &options.query.itrace));
    assert_null(recording_open(&(struct recording_options){.path = path}, &input->recording));
    input->images = image_store_create(&(struct image_options){0});
    assert_null(pipeline_init(&pipeline, &options));
    struct consumer consumer = {&decoded, .ordered = true, .worker_create = use_context, .run = on_run,
                                .error = on_error};
    assert_null(pipeline_run(&pipeline, &consumer, NULL));
    pipeline_free(&pipeline);
    image_store_destroy(input->images);
    recording_close(input->recording);
    warnings_destroy(input->warnings);
    return decoded;
}

static void expect_path(const struct model_run *run, model_path *path, const char *decoder, uint64_t seed)
{
    for (size_t i = 0; i < MIN(run->path.count, path->count); i++) {
        struct model_step want = run->path.items[i], got = path->items[i];
        if (want.ip != got.ip || want.size != got.size || want.bits != got.bits ||
            want.in_transaction != got.in_transaction)
            fail_msg("seed %" PRIu64 ", %s: instruction %zu is %" PRIx64 "+%d, %d-bit, TSX %d; not %" PRIx64
                     "+%d, %d-bit, TSX %d",
                     seed, decoder, i, got.ip, got.size, got.bits, got.in_transaction, want.ip, want.size,
                     want.bits, want.in_transaction);
    }
    if (path->count != run->path.count)
        fail_msg("seed %" PRIu64 ", %s: %zu of %zu instructions", seed, decoder, path->count,
                 run->path.count);
    vec_free(path);
}

static void check(uint64_t seed, const struct model_choices *choices, size_t count, unsigned jobs)
{
    /* The decoder takes a different way for every instruction, for branches, and for periodic samples. */
    static const char *const plans[] = {"i0nse", "be", "i7ie"};
    struct model_run *run = model_run_create(seed, choices, count);
    model_path second_opinion = model_decode_with_libipt(run);
    expect_path(run, &second_opinion, "libipt", seed);

    struct temporary code = temporary_create(), recording = temporary_create();
    assert_int_equal(write_all(code.fd, run->code, sizeof(run->code)), 0);
    write_recording(recording.fd, code.path, run, choices);
    for (size_t i = 0; i < ARRAY_SIZE(plans); i++) {
        struct decoded decoded = decode(recording.path, plans[i], jobs);
        expect_path(run, &decoded.path, plans[i], seed);
        assert_int_equal(decoded.errors, run->overflows);
    }
    temporary_remove(code);
    temporary_remove(recording);
    model_run_destroy(run);
}

/* The bits of SEED choose the packets. */
static struct model_choices choose(uint64_t seed)
{
    return (struct model_choices){
        .compresses_returns = seed & 4,
        .long_tnt = seed & 8,
        .defers_tips = seed & 16,
        .timed = seed & 32,
        .counts_cycles = seed & 64,
        .syncs = seed % 3 ? 300 : 0,
        .interrupts = seed % 5 ? 150 : 0,
        .overflows = seed % 7 < 3 ? 400 : 0,
        .padding = seed % 11 < 5 ? 100 : 0,
    };
}

TEST(every_choice_of_packets_gives_the_path_that_ran)
{
    for (uint64_t seed = 0; seed < 128; seed++) {
        struct model_choices choices = choose(seed);
        check(seed, &choices, 4000, 1);
    }
}

TEST(long_traces_give_it_when_decoded_in_pieces)
{
    static const uint64_t seeds[] = {4, 29, 38, 103};
    for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
        struct model_choices choices = choose(seeds[i]);
        choices.syncs = 5000;
        check(seeds[i], &choices, 300000, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_choice_of_packets_gives_the_path_that_ran),
        cmocka_unit_test(long_traces_give_it_when_decoded_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
