/* The input is a whole recording: decompressors, header, features, framing, compression and ordering. */
#include "base/hashmap.h"
#include "fuzz/fuzz.h"
#include "perfdata/features.h"
#include "script/records/records.h"

enum {
    MAX_RECORDS = 20000 /* a few compressed bytes can hold millions, which teach nothing more */
};

/* Reads the records, and returns a digest of what was delivered. */
static uint64_t read_all(struct recording *recording, struct text *out)
{
    uint64_t digest = 0;
    struct record record;
    for (uint64_t count = 1; count < MAX_RECORDS && recording_next(recording, &record); count++) {
        struct sample sample;
        REQUIRE(record.ordinal == count && (uintptr_t)record.bytes.data % 8 == 0);
        REQUIRE(record.type >= PERF_RECORD_USER_TYPE_START || record.event);
        if (sample_parse(&record, &sample))
            REQUIRE(sample.time == record.time);
        if (record.type == PERF_RECORD_HEADER_FEATURE)
            feature_record_text(recording, &record, true, out);
        digest = hash_u64(digest ^ hash_bytes(record.bytes.data, record.bytes.size) ^ record.offset ^
                          sample.period);
        if (record.payload.size)
            digest ^= record.payload.data[record.payload.size - 1];
    }
    return digest + failed(recording_take_error(recording));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recording *recording;
    if (!data || failed(recording_open(&(struct recording_options){.path = "input", .memory = {data, size}},
                                       &recording)))
        return 0;
    struct text out = {0};
    header_text(recording, true, &out);
    uint64_t digest = read_all(recording, &out);
    recording_rewind(recording);
    REQUIRE(read_all(recording, &out) == digest);
    require_harmless(out.data, out.size);
    text_free(&out);
    recording_close(recording);
    return 0;
}
