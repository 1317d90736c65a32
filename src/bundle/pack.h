/* Makes a bundle: a recording with the files that its samples and its trace lead to. */
#pragma once

#include "pipeline/pipeline.h"

struct pack_options {
    const char *output;
    struct pipeline_options pipeline; /* its input, threads and progress */
    struct recording_options origin;  /* where the recording's bytes are: in memory, a file or a directory */
    bool raw_memory;                  /* as in image_options */
    bool with_source;
};

struct pack_result {
    size_t file_count; /* besides the recording */
    uint64_t size;
};

/* What cannot be found is left out with a note. A damaged recording is packed as it is, with a note. */
MUST_USE struct error *bundle_pack(const struct pack_options *options, struct pack_result *result);
