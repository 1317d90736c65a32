/* The reader on recordings in memory: cut at every byte, rewound, and with a trace. */
#include "base/file.h"
#include "perfdata/records.h"
#include "perfdata/sample.h"
#include "perfdata/writer.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SAMPLE_COUNT = 40,
    SAMPLE_SIZE = 24,
    TRACE_SIZE = 64,
};

/* Samples whose periods count from 1 and whose times are random, and then a piece of trace. */
static struct bytes build(void)
{
    int fd;
    assert_null(open_temporary_file(&fd));
    struct writer *writer = writer_create(fd, "built");
    struct perf_event_attr attr = {
        .size = sizeof(attr), .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD, .sample_id_all = 1};
    writer_add_event(writer, &attr, "cycles", &(uint64_t){1}, 1);
    writer_record(writer, PERF_RECORD_AUXTRACE_INFO, 0, &(uint64_t){AUXTRACE_INTEL_PT}, 8, NULL);
    uint64_t seed = 1;
    for (uint64_t period = 1; period <= SAMPLE_COUNT; period++)
        writer_record(writer, PERF_RECORD_SAMPLE, 0, (uint64_t[]){1 + random_below(&seed, 20), period}, 16,
                      NULL);
    writer_auxtrace(writer, &(struct writer_aux){.cpu = 3},
                    (struct bytes){(uint8_t[TRACE_SIZE]){0}, TRACE_SIZE});
    assert_null(writer_finish(writer));
    struct bytes contents;
    assert_int_equal(map_descriptor(fd, &contents), 0);
    close(fd);
    return contents;
}

struct outcome {
    uint64_t periods; /* a bit for each */
    size_t trace_size;
    uint64_t first_offset; /* of the sample with period 1 */
};

static struct outcome read_all(struct recording *recording)
{
    struct outcome outcome = {0};
    struct sample sample, last = {0};
    for (struct record record; recording_next(recording, &record);) {
        outcome.trace_size += record.payload.size;
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        assert_true(sample_parse(&record, &sample));
        assert_true(sample.time > last.time || (sample.time == last.time && sample.period > last.period));
        outcome.periods |= UINT64_C(1) << (sample.period - 1) % 64;
        if (sample.period == 1)
            outcome.first_offset = record.offset;
        last = sample;
    }
    return outcome;
}

static struct error *open_memory(const void *data, size_t size, struct recording **recording)
{
    return recording_open(&(struct recording_options){.path = "built", .memory = {data, size}}, recording);
}

TEST(a_rewound_recording_repeats_itself)
{
    struct bytes whole = build();
    struct recording *recording;
    assert_null(open_memory(whole.data, whole.size, &recording));
    assert_true(recording_has_aux_trace(recording));
    for (int pass = 0; pass < 2; pass++) {
        struct outcome outcome = read_all(recording);
        assert_int_equal(outcome.periods, (UINT64_C(1) << SAMPLE_COUNT) - 1);
        assert_int_equal(outcome.trace_size, TRACE_SIZE);
        assert_null(recording_take_error(recording));
        assert_true(recording_progress(recording) == 1);
        recording_rewind(recording);
    }
    recording_close(recording);
    unmap_file(&whole);
}

/* How much of a part that starts at START and has SIZE bytes lies before CUT. */
static size_t kept(size_t cut, size_t start, size_t size)
{
    return cut < start ? 0 : MIN(cut - start, size);
}

TEST(a_cut_at_any_byte_keeps_all_that_is_whole)
{
    struct bytes whole = build();
    struct recording *recording;
    assert_null(open_memory(whole.data, whole.size, &recording));
    size_t samples = (size_t)read_all(recording).first_offset,
           trace = samples + SAMPLE_COUNT * SAMPLE_SIZE + 48;
    recording_close(recording);

    for (size_t cut = 1; cut < whole.size; cut++) {
        void *copy = memcpy(xmalloc(cut), whole.data, cut); /* so that a sanitizer sees a read past the cut */
        struct outcome outcome = {0};
        struct error *error = open_memory(copy, cut, &recording);
        if (!error) {
            outcome = read_all(recording);
            error = recording_take_error(recording);
        }
        assert_int_equal(outcome.periods,
                         (UINT64_C(1) << kept(cut, samples, SAMPLE_COUNT * SAMPLE_SIZE) / SAMPLE_SIZE) - 1);
        assert_int_equal(outcome.trace_size, kept(cut, trace, TRACE_SIZE));
        char expected[80];
        snprintf(expected, sizeof(expected), "built is cut short: it ends at byte %zu,", cut);
        assert_true(error && strstr(error->cause, expected));
        error_free(error);
        recording_close(recording);
        free(copy);
    }
    unmap_file(&whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rewound_recording_repeats_itself),
        cmocka_unit_test(a_cut_at_any_byte_keeps_all_that_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
