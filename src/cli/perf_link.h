/* What the program does when it is started under the name perf, by a tool that expects perf. */
#pragma once

#include "base/error.h"

bool is_perf_link(const char *program_path);

/* Runs one of our commands, or else becomes the next perf on PATH. Returns the exit status. */
int perf_link_main(int argc, char **argv);

/*
 * Under that name, if REFUSAL is of something unsupported, becomes the next perf on PATH with the same
 * command line, if there is one. So nothing may have been printed, or read from a pipe. REFUSAL may be NULL.
 */
void perf_link_hand_over(const struct error *refusal);

/* True if a "file://" list on the link's command line can be read only once, as from a pipe. */
bool perf_link_names_stream(void);
