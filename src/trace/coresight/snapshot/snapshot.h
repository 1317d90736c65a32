/* Arm trace snapshot directories, as debuggers and bare-metal tools save them, turned into recordings. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/text.h"

/* True if PATH is a snapshot.ini, or a directory that holds one. */
bool snapshot_recognize(const char *path);

/*
 * Appends to RECORDING the bytes of a perf.data file with the trace of the snapshot at PATH. It names the
 * memory dumps by absolute paths. A directory stands for its first trace buffer, snapshot.ini for all.
 */
MUST_USE struct error *snapshot_convert(const char *path, struct notes *notes, struct text *recording);
