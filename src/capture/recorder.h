/* Writes what the tracer sees: the recording, and the list of instructions if one was asked for. */
#pragma once

#include "capture/side_event.h"

struct recorder;

/* Prepares the files for a capture of the program PID. */
MUST_USE struct error *recorder_create(const struct capture_options *options, int32_t pid,
                                       struct recorder **recorder);

/*
 * Fills RESULT's counts of instructions and frees RECORDER, once every thread has had its last event. If the
 * files are to be KEPT it puts them in place, and keeps an older recording as NAME.old.
 */
MUST_USE struct error *recorder_finish(struct recorder *recorder, bool kept, struct capture_result *result);

/* True at the instruction limit, after which steps are dropped, or once writing has failed. */
bool recorder_is_full(const struct recorder *recorder);

/* How many more steps it takes before the limit. */
uint64_t recorder_room(const struct recorder *recorder);
uint64_t recorder_instruction_count(const struct recorder *recorder);

void recorder_step(struct recorder *recorder, struct traced_thread *thread, const struct executed_insn *step);

/* Takes over what EVENT owns. Its thread comes from malloc(), and is the recorder's from its last event on.
 */
void recorder_event(struct recorder *recorder, struct side_event event);
