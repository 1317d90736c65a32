/* Lets the program link until debuginfo/source.c exists. Delete this file with that change. */
#include "debuginfo/source.h"

__attribute__((weak)) const struct source_file *source_file_open(UNUSED struct image *image, UNUSED const char *path)
{
    return NULL;
}

__attribute__((weak)) bool source_file_line(UNUSED const struct source_file *file, UNUSED uint32_t number, UNUSED struct bytes *text)
{
    return false;
}
