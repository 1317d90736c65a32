/* What the program does when it is started under the name perf, by a tool that expects perf. */
#pragma once

#include <stdbool.h>

bool is_perf_link(const char *program_path);

/* Runs one of our commands, or else becomes the next perf on PATH. Returns the exit status. */
int perf_link_main(int argc, char **argv);
