/* Arm trace snapshot directories, as debuggers and bare-metal tools save them, turned into recordings. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"

/* True if PATH is a snapshot.ini, or a directory that holds one. */
bool snapshot_recognize(const char *path);

/*
 * Makes a perf.data file with the trace of the snapshot at PATH, for the caller to unmap_file(). It names the
 * memory dumps by absolute paths. A directory stands for its first session, snapshot.ini for all of them.
 */
MUST_USE struct error *snapshot_convert(const char *path, struct warnings *warnings, struct bytes *recording);
