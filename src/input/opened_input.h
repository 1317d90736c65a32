/* Turns whatever a user names into a recording: a file in any form, a pipe, a bundle, or an Arm snapshot. */
#pragma once

#include "image/image.h"
#include "input/unpack.h"
#include "perfdata/recording.h"

/* Set the recording's path; for the rest, zero is the default. */
struct input_options {
    struct recording_options recording;
    struct image_options images;
    unsigned jobs;
    bool keep_stream; /* read a pipe to its end first, so that recording.memory has all its bytes */
    directory_watcher *on_temporary; /* or NULL */
};

struct opened_input {
    struct warnings *warnings;
    struct recording *recording;
    struct image_store *images;
    bool quiet; /* for whoever shows the warnings: they are not wanted */

    struct input_options options; /* as they were used */
    struct bytes mapped;          /* the recording that a snapshot or a kept stream became */
    struct unpacked_bundle bundle;
};

/* True of "-", a pipe and a device, which can be read only once. */
bool path_is_stream(const char *path);

/* INPUT must be closed even if this fails. */
MUST_USE struct error *opened_input_init(struct opened_input *input, const struct input_options *options);

/* Closes INPUT, which may be zeroed, after everything that uses it. The warnings are then the caller's. */
void opened_input_close(struct opened_input *input);
