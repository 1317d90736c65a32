/* The text of source files. Thread-safe; all of it lives as long as the image store. */
#pragma once

#include "image/image.h"

struct source_file;

/* The source file of IMAGE at PATH, or NULL if it cannot be read. Both outcomes are remembered. */
const struct source_file *source_file_open(struct image *image, const char *path);

/* Line NUMBER, counting from 1, without its newline and not escaped. False if FILE is NULL or shorter. */
bool source_file_line(const struct source_file *file, uint32_t number, struct bytes *text);
