/* What /proc says about a traced thread. */
#pragma once

#include "base/vec.h"
#include "perfdata/writer.h"

enum {
    PROC_NAME_SIZE = 16
};

/* Executable mappings in address order, which own their paths. */
struct code_maps {
    VEC(struct writer_mapping) list;
};

/* The result is empty if the thread is gone. */
struct code_maps proc_code_maps(int32_t tid);
void code_maps_free(struct code_maps *maps);

/* The first mapping that overlaps the SIZE bytes at START, or NULL. */
const struct writer_mapping *code_maps_find(const struct code_maps *maps, uint64_t start, uint64_t size);

/* True if MAPS has MAPPING's file at the same place, whatever its size and protection. */
bool code_maps_cover(const struct code_maps *maps, const struct writer_mapping *mapping);

void proc_thread_name(int32_t tid, char name[PROC_NAME_SIZE]);

/* True if SIGNAL waits for this very thread. */
bool proc_has_pending_signal(int32_t tid, int signal);

/* Opens the process's memory to read and write. Returns -1 and sets errno if it cannot. */
int proc_open_memory(int32_t tid);
