#include "perfdata/scanner.h"

#include "base/decompress.h"
#include "perfdata/bounds.h"
#include "perfdata/records.h"

#include <inttypes.h>

static enum scan_result stop(struct scanner *scanner, struct error *error)
{
    scanner->error = error_first(scanner->error, error);
    scanner->done = true;
    return SCAN_END;
}

void scanner_reject(struct scanner *scanner, const struct record *record, const char *problem)
{
    stop(scanner, error_advise(error_new(ERROR_DAMAGED,
                                         "%s is damaged at byte %" PRIu64 ": a record of type %" PRIu32 " %s",
                                         scanner->input.name, record->offset, record->type, problem),
                               "the records before it were read"));
}

static enum scan_result reject(struct scanner *scanner, const struct record *record, const char *problem)
{
    scanner_reject(scanner, record, problem);
    return SCAN_END;
}

static enum scan_result stop_at_cut(struct scanner *scanner)
{
    uint64_t size = scanner->input.held_offset + scanner->input.held.size;
    if (scanner->end == UINT64_MAX)
        return stop(scanner,
                    error_advise(error_new(ERROR_DAMAGED,
                                           "%s is cut short: it ends at byte %" PRIu64 ", inside a record",
                                           scanner->input.name, size),
                                 "all before that was read"));
    return stop(scanner, error_advise(error_new(ERROR_DAMAGED,
                                                "%s is cut short: it ends at byte %" PRIu64
                                                ", but its records should reach byte %" PRIu64 "",
                                                scanner->input.name, size, scanner->end),
                                      "all that is whole was read"));
}

static enum scan_result stop_at_end(struct scanner *scanner)
{
    if (scanner->unpacked_used == scanner->unpacked.size)
        return stop(scanner, NULL);
    return stop(scanner, error_advise(error_new(ERROR_DAMAGED,
                                                "%s is cut short: it ends at byte %" PRIu64
                                                ", inside a compressed record",
                                                scanner->input.name, scanner->offset),
                                      "all before that was read"));
}

/* Sets the type, misc and size of the record at the front of AVAILABLE. Returns false if it is not all there.
 */
static ALWAYS_INLINE bool read_header(struct bytes available, bool swap, struct record *record)
{
    record->bytes = (struct bytes){available.data, RECORD_HEADER_SIZE};
    if (UNLIKELY(available.size < RECORD_HEADER_SIZE))
        return false;
    struct reader reader = reader_make(available.data, RECORD_HEADER_SIZE, swap);
    record->type = read_u32(&reader);
    record->misc = read_u16(&reader);
    record->bytes.size = read_u16(&reader);
    return record->bytes.size <= available.size;
}

static struct reader body_of(const struct scanner *scanner, const struct record *record)
{
    struct reader body = record_body(record);
    body.swap = scanner->swap;
    return body;
}

static bool has_payload(uint32_t type)
{
    return type == PERF_RECORD_AUXTRACE || type == PERF_RECORD_HEADER_TRACING_DATA;
}

static bool is_compressed(uint32_t type)
{
    return type == PERF_RECORD_COMPRESSED || type == PERF_RECORD_COMPRESSED2;
}

/* Takes the data that follows RECORD. Of a trace that is cut short, the part that is there can be decoded. */
static enum scan_result take_payload(struct scanner *scanner, struct record *record)
{
    struct reader body = body_of(scanner, record);
    bool trace = record->type == PERF_RECORD_AUXTRACE;
    uint64_t size = trace ? read_u64(&body) : read_u32(&body);
    if (body.failed || size > scanner->end - scanner->offset)
        return reject(scanner, record, "runs past the end of the data");
    if (scanner->input.streaming && size > MAX_PRELUDE_SIZE)
        return reject(scanner, record, "carries more than the limit of 128 MiB");

    struct bytes all = input_peek(&scanner->input, record->offset, record->bytes.size + size, true);
    record->bytes.data = all.data;
    record->payload.data = all.data + record->bytes.size;
    record->payload.size = (size_t)MIN(size, all.size - record->bytes.size);
    scanner->offset += record->payload.size;
    /* Reading the record has brought in the pages around it too. */
    input_touch(&scanner->input, record->offset, MIN(record->payload.size, 64 << 10));
    if (record->payload.size == size)
        return SCAN_RECORD;
    stop_at_cut(scanner);
    return trace ? SCAN_RECORD : SCAN_END;
}

/* What perf says when it is done, which follows the records if both of its outputs went to the pipe. */
static bool is_closing_message(struct bytes rest)
{
    static const char start[] = "[ perf record: ";
    return rest.size >= strlen(start) && memcmp(rest.data, start, strlen(start)) == 0;
}

static ALWAYS_INLINE enum scan_result next_in_file(struct scanner *scanner, struct record *record, bool wait)
{
    struct input *input = &scanner->input;
    if (scanner->offset == scanner->end)
        return stop_at_end(scanner);
    record->offset = scanner->offset;
    struct bytes available = input_peek(input, scanner->offset, RECORD_HEADER_SIZE, wait);
    if (UNLIKELY(!read_header(available, scanner->swap, record))) {
        available = input_peek(input, scanner->offset, record->bytes.size, wait);
        if (!read_header(available, scanner->swap, record)) {
            if (!input->ended)
                return SCAN_WAIT;
            if (scanner->end == UINT64_MAX && (!available.size || is_closing_message(available)))
                return stop_at_end(scanner);
            if (input->held_offset + input->held.size < scanner->end)
                return stop_at_cut(scanner);
        }
    }
    if (UNLIKELY(record->bytes.size > scanner->end - scanner->offset))
        return reject(scanner, record, "runs past the end of the data");
    if (UNLIKELY(record->bytes.size < RECORD_HEADER_SIZE))
        return reject(scanner, record, "is smaller than its own header");
    prefetch_records(available.data);
    record->transient = input->streaming;
    scanner->last_was_packed = false;
    scanner->offset += record->bytes.size;
    input_touch(input, record->offset, record->bytes.size);
    return UNLIKELY(has_payload(record->type)) ? take_payload(scanner, record) : SCAN_RECORD;
}

static void start_decompressing(struct scanner *scanner, const struct record *record)
{
    struct reader body = body_of(scanner, record);
    uint64_t size = record->type == PERF_RECORD_COMPRESSED2 ? read_u64(&body) : reader_left(&body);
    scanner->packed = (struct bytes){read_bytes(&body, size), (size_t)size};
    if (body.failed) {
        scanner_reject(scanner, record, "is smaller than its contents");
        return;
    }
    /* All the compressed records of a file make one stream, and a record inside may span two of them. */
    if (!scanner->decompressor)
        scanner->decompressor = decompressor_create_zstd();
    scanner->packed_offset = record->offset;
    scanner->decompressing = true;
}

static void decompress_more(struct scanner *scanner)
{
    struct text *unpacked = &scanner->unpacked;
    if (scanner->unpacked_used) {
        unpacked->size -= scanner->unpacked_used;
        memmove(unpacked->data, unpacked->data + scanner->unpacked_used, unpacked->size);
        scanner->unpacked_used = 0;
    }
    struct bytes contents;
    const char *problem = decompressor_decode_part(scanner->decompressor, &scanner->packed, &contents);
    text_add(unpacked, contents.data, contents.size);
    scanner->decompressing = scanner->packed.size || contents.size;
    if (problem)
        stop(scanner, error_advise(error_new(ERROR_DAMAGED, "%s: the compressed data at byte %" PRIu64 " %s",
                                             scanner->input.name, scanner->packed_offset, problem),
                                   "the records before it were read"));
}

/* Returns false if no whole record has been decompressed. */
static bool next_unpacked(struct scanner *scanner, struct record *record)
{
    size_t left = scanner->unpacked.size - scanner->unpacked_used;
    if (!left ||
        !read_header((struct bytes){(uint8_t *)scanner->unpacked.data + scanner->unpacked_used, left},
                     scanner->swap, record))
        return false;
    record->offset = scanner->packed_offset;
    record->transient = scanner->last_was_packed = true;
    scanner->unpacked_used += record->bytes.size;
    if (record->bytes.size < RECORD_HEADER_SIZE)
        scanner_reject(scanner, record, "is smaller than its own header");
    else if (has_payload(record->type) || is_compressed(record->type))
        scanner_reject(scanner, record, "lies inside a compressed record");
    return true;
}

enum scan_result scanner_next(struct scanner *scanner, struct record *record, bool wait)
{
    *record = (struct record){.file = scanner->input.name};
    while (!scanner->done) {
        if (scanner->decompressing) {
            if (next_unpacked(scanner, record))
                return scanner->done ? SCAN_END : SCAN_RECORD;
            decompress_more(scanner);
            continue;
        }
        enum scan_result result = next_in_file(scanner, record, wait);
        if (result != SCAN_RECORD || LIKELY(!is_compressed(record->type)))
            return result;
        start_decompressing(scanner, record);
    }
    return SCAN_END;
}

void scanner_restart(struct scanner *scanner)
{
    decompressor_destroy(scanner->decompressor);
    error_free(scanner->error);
    text_free(&scanner->unpacked);
    *scanner = (struct scanner){scanner->input, scanner->start, scanner->end, scanner->swap,
                                .offset = scanner->start};
}

void scanner_close(struct scanner *scanner)
{
    scanner_restart(scanner);
    input_close(&scanner->input);
}
