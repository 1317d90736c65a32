/* What the .ini files of a snapshot say, in Arm's "Debug and Trace Snapshot File Format". */
#pragma once

#include "base/warnings.h"
#include "decode/coresight/snapshot/device.h"

enum {
    SNAPSHOT_MAX_DEVICES = 480, /* their settings must fit in one record */
    SNAPSHOT_MAX_BUFFERS = 480,
    SNAPSHOT_MAX_DUMPS = 4096,
};

enum buffer_format {
    BUFFER_FRAMES,  /* "coresight": as a formatter writes to memory */
    BUFFER_RAW,     /* "source_data": the bytes of one source */
    BUFFER_DSTREAM, /* "dstream_coresight": a trace port, as Arm's probe saves it */
};

struct snapshot_core {
    const char *name;
    size_t first_dump, dump_count;
    bool traced; /* some buffer holds its trace */
};

struct snapshot_buffer {
    const char *files; /* separated by commas */
    enum buffer_format format;
};

/* Paths are as they were written. A zeroed one is empty. */
struct snapshot {
    VEC(struct snapshot_core) cores;
    VEC(struct memory_dump) dumps;
    VEC(struct snapshot_buffer) buffers; /* those with instruction trace */
    VEC(struct etm_config) etms;         /* `cpu` is the index of a core, and `sink` that of a buffer */
    struct arena arena;
};

struct snapshot_reader {
    const char *name; /* for messages */
    struct warnings *warnings;
    bool all_sessions; /* also take buffers that trace again the cores of earlier ones */
    /* Parses the .ini file at PATH into ARENA. */
    struct error *(*load)(void *context, const char *path, struct arena *arena,
                          const struct ini_section **file);
    void *context;
};

/* Fills SNAPSHOT, starting from "snapshot.ini". It must be freed whatever the result. */
MUST_USE struct error *snapshot_describe(const struct snapshot_reader *reader, struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
