/* The programs and libraries of the traced processes, for their symbols and unwinding tables. */
#pragma once

#include "capture/proc.h"
#include "image/image.h"

struct process_images;

/* Looks for files as the running process PID sees them, or else, if it is 0, as this one does. */
struct process_images *process_images_create(int32_t pid);
void process_images_destroy(struct process_images *images);

/* The image of the thread TID's MAPPING, or NULL if it has no file. */
struct image *process_images_get(struct process_images *images, int32_t tid,
                                 const struct writer_mapping *mapping);

/* The image that MAPS has at ADDRESS and the position in it, or NULL. */
struct image *process_images_locate(struct process_images *images, int32_t tid, const struct code_maps *maps,
                                    uint64_t address, uint64_t *position);
