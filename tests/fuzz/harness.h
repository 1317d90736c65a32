/* Runs retread script inside a fuzz target, on files in a private directory. */
#pragma once

#include "cli/options.h"
#include "perfdata/writer.h"

/* Replaces the file NAME, which recordings call "/NAME". */
void harness_write(const char *name, struct bytes contents);

/* Starts the recording that harness_script() reads, with one event. */
struct writer *harness_start_recording(const struct perf_event_attr *attr);

/* The same for another architecture than x86-64. */
struct writer *harness_start_recording_of(const char *arch, const struct perf_event_attr *attr);

/* Finishes WRITER, if there is one, and runs retread script with OPTIONS, which spaces separate. */
void harness_script(struct writer *writer, const char *options);

/* The same for another COMMAND. */
void harness_run(struct writer *writer, const struct command *command, const char *options);
