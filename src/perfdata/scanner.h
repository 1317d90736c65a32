/* Cuts one file into records as they lie there, and opens up the compressed ones. */
#pragma once

#include "perfdata/input.h"
#include "perfdata/recording.h"

enum scan_result {
    SCAN_RECORD,
    SCAN_END,
    SCAN_WAIT, /* a stream has not delivered the record yet */
};

/* Set the first four fields and zero the rest, then call scanner_restart(). */
struct scanner {
    struct input input;
    uint64_t start, end; /* of the records; `end` is UINT64_MAX if they go on to the end of the file */
    bool swap;

    uint64_t offset;     /* of the next record in the file */
    bool done;           /* SCAN_END was returned */
    struct error *error; /* why, if the file is cut short or damaged */

    struct decompressor *decompressor;
    bool decompressing;     /* it may have more to give */
    struct bytes packed;    /* what it has not taken of the last compressed record */
    uint64_t packed_offset; /* of that record */
    struct text unpacked;
    size_t unpacked_used;
    bool last_was_packed; /* the last record came out of a compressed one */
};

/*
 * Sets the type, misc, bytes, payload, offset, file and transient of RECORD. The bytes are as the writer left
 * them: unchecked, unswapped and perhaps unaligned.
 */
enum scan_result scanner_next(struct scanner *scanner, struct record *record, bool wait);

/* Ends the scan because RECORD, the last one returned, is not what its type calls for. */
void scanner_reject(struct scanner *scanner, const struct record *record, const char *problem);

void scanner_restart(struct scanner *scanner);
void scanner_close(struct scanner *scanner);
