/* The jit-PID.dump files in which runtimes log the code that they generate, with the time of each piece. */
#pragma once

#include "base/vec.h"
#include "image/cfi_entries.h"
#include "image/image.h"

/* A function that was put, or moved, at an address. The bytes and the name lie in the file. */
struct jit_load {
    uint64_t time, address;
    uint64_t index; /* the runtime's number for it */
    uint32_t pid;
    const char *name;
    struct bytes code;
    struct bytes lines; /* entries of an address, a line, a column and a file name */
    struct bytes eh_frame;
    uint32_t eh_frame_gap;  /* the size of its header, if that comes first */
    uint64_t first_address; /* of the code before any move, which is what those two go by */
};

struct jitdump {
    uint32_t pid;
    uint8_t address_size;
    bool swapped;   /* written in the other byte order */
    bool tsc_times; /* the times are the processor's counter, not nanoseconds */
    VEC(struct jit_load) loads;
    const char *fault; /* why the rest of the file could not be read, or NULL */
    size_t fault_offset;
    size_t skipped_size; /* of the damage that sound records follow */
};

/* Reads all that is whole in CONTENTS. The caller frees `loads`. */
struct jitdump jitdump_parse(struct bytes contents);

/* True if PATH has the name of a jitdump file. */
bool is_jitdump_path(const char *path);

/* Finds and parses the jitdump file that is the mapped file FILE, leaving warnings if it cannot. */
struct jitdump jitdump_read(struct image *file);

/* Makes the image for one load of DUMP, which came from FILE. Not thread-safe. */
struct image *jitdump_image(struct image *file, const struct jitdump *dump, const struct jit_load *load);

/*
 * Makes the image for SIZE bytes at ADDRESS that a capture has saved, and copies their CODE, which may go on.
 * Its names and lines are those that ORIGIN, which may be NULL, has from POSITION on. Not thread-safe.
 */
struct image *saved_code_image(struct image_store *store, uint64_t address, uint64_t size, struct bytes code,
                               struct image *origin, uint64_t position);

/*
 * The unwinding table of IMAGE, an IMAGE_JIT, which may be empty. Sets *ADDRESS to where the table has the
 * code at position 0.
 */
struct cfi_section jitdump_eh_frame(const struct image *image, uint64_t *address);

/* Tells STORE the recording's kind of trace (enum auxtrace_type), on which the following depends. */
void jitdump_note_trace(struct image_store *store, uint32_t type);

/* How to record so that a jitdump file's times can be compared with the recording's; NULL if they cannot. */
const char *jitdump_clock_remedy(const struct image_store *store);
