/* The options with which every command names its input, and opening it. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"
#include "input/opened_input.h"
#include "pipeline/pipeline.h"

enum input_option_id {
    INPUT_OPTION_FIRST = 1000, /* a command's own ids stay below this */
    INPUT_OPTION_PATH = INPUT_OPTION_FIRST,
    INPUT_OPTION_FORCE,
    INPUT_OPTION_SYMFS,
    INPUT_OPTION_VMLINUX,
    INPUT_OPTION_IGNORE_VMLINUX,
    INPUT_OPTION_KALLSYMS,
    INPUT_OPTION_BUILDID_DIR,
    INPUT_OPTION_DEMANGLE,
    INPUT_OPTION_DEMANGLE_KERNEL,
    INPUT_OPTION_JOBS,
};

/* Rows for a command's table of options: what to read, where its programs are, and how to name things. */
/* clang-format off */
#define INPUT_OPTIONS                                                                                        \
    {INPUT_OPTION_PATH, 'i', "input", "FILE", "the recording, bundle or snapshot (default perf.data)"},      \
    {INPUT_OPTION_FORCE, 'f', "force", NULL, "read a file that belongs to another user"},                    \
    LOOKUP_OPTIONS
#define LOOKUP_OPTIONS                                                                                       \
    {INPUT_OPTION_SYMFS, 0, "symfs", "DIR", "look for the recorded programs under this directory"},          \
    {INPUT_OPTION_VMLINUX, 'k', "vmlinux", "FILE", "the recorded kernel's ELF file"},                        \
    {INPUT_OPTION_IGNORE_VMLINUX, 0, "ignore-vmlinux", NULL, "do not use a vmlinux file"},                   \
    {INPUT_OPTION_KALLSYMS, 0, "kallsyms", "FILE", "a copy of the recorded machine's /proc/kallsyms"},       \
    {INPUT_OPTION_BUILDID_DIR, 0, "buildid-dir", "DIR", "perf's build-id cache (default ~/.debug)"}
#define DEMANGLE_OPTIONS                                                                                     \
    {INPUT_OPTION_DEMANGLE, 0, "demangle", NULL, "demangle symbols (the default)", OPTION_NEGATABLE},        \
    {INPUT_OPTION_DEMANGLE_KERNEL, 0, "demangle-kernel", NULL, "demangle kernel symbols", OPTION_NEGATABLE}
#define JOBS_OPTION {INPUT_OPTION_JOBS, 'j', "jobs", "N", "use N threads (default: one for each core)"}
/* clang-format on */

/* Takes USE if it is one of INPUT_OPTIONS or DEMANGLE_OPTIONS; false if it is not. */
bool take_input_option(struct input_options *options, const struct option_use *use);

MUST_USE struct error *take_jobs_option(struct input_options *options, const struct option_use *use);

/* perf.data, or standard input if that is a pipe. */
const char *default_input_path(void);

/* Without a path it takes that one. INPUT must be closed even if this fails. */
MUST_USE struct error *open_input(const struct input_options *options, struct opened_input *input);

/* The options for a pipeline over INPUT that reports to PROGRESS. */
struct pipeline_options input_pipeline(const struct opened_input *input, struct progress *progress);

/* For a command that has printed nothing: perf_link_hand_over(), if perf can read INPUT from its start. */
void input_hand_over(const struct opened_input *input, const struct error *refusal);

/*
 * Closes INPUT, which may be zeroed, after everything that uses it. Prints the warnings and then ERROR, which
 * may be NULL and is freed. Returns the exit status.
 */
int close_input(struct opened_input *input, struct error *error);

/* The same for COUNT inputs, at least one. A warning that several have is printed once. */
int close_inputs(struct opened_input *inputs, size_t count, struct error *error);
