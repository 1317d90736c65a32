/* Writes what the tracer sees: the recording, and the list of instructions if one was asked for. */
#pragma once

#include "capture/pmu_model.h"

struct recorder;

/* Creates the files for a capture of the program PID. An older recording is kept as NAME.old. */
MUST_USE struct error *recorder_create(const struct capture_options *options, int32_t pid,
                                       struct recorder **recorder);

/* Completes the files and frees RECORDER, once every thread has exited. */
MUST_USE struct error *recorder_finish(struct recorder *recorder);

/* True at the instruction limit, after which steps are dropped, or once writing has failed. */
bool recorder_is_full(const struct recorder *recorder);
uint64_t recorder_instruction_count(const struct recorder *recorder);

void recorder_step(struct recorder *recorder, struct traced_thread *thread, const struct executed_insn *step);
void recorder_comm(struct recorder *recorder, struct traced_thread *thread, const char *name, bool exec);
void recorder_mmap(struct recorder *recorder, struct traced_thread *thread,
                   const struct writer_mapping *mapping);
void recorder_fork(struct recorder *recorder, struct traced_thread *parent,
                   const struct traced_thread *child);
void recorder_exit(struct recorder *recorder, struct traced_thread *thread);
