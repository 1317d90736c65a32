/* The text of source files. Thread-safe; all of it lives as long as the image store. */
#pragma once

#include "debuginfo/lines.h"

struct source_file;

/* The source file of IMAGE at PATH, or NULL if it cannot be read. Both outcomes are remembered. */
const struct source_file *source_file_open(struct image *image, const char *path);

/* Gives the TEXT of LINE as source_file_line() does, and warns if its file is missing or too short. */
bool source_text(struct image *image, struct source_line line, struct bytes *text);

/* Warn that the source file at PATH is missing, and that IMAGE has no debug data if that is so. */
void source_warn_of_file(struct image *image, const char *path, const char *remedy);
void source_warn_of_image(struct image *image);

/* Line NUMBER, counting from 1, without its ending and not escaped. False if FILE is NULL or shorter. */
bool source_file_line(const struct source_file *file, uint32_t number, struct bytes *text);
