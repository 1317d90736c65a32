/* The lines that runtimes add to their perf maps while a live view runs. Not thread-safe. */
#pragma once

#include "image/image.h"

/* Reads what has been added to the maps in STORE that are in use. True if there are new names. */
bool perf_maps_follow(struct image_store *store);

/* The added symbol that holds POSITION, or NULL. */
const struct symbol *perf_map_added_symbol(const struct image *map, uint64_t position);

void perf_map_free_additions(struct image *map);
