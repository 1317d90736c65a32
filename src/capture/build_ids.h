/* Lists the build IDs of the files that a capture ran code from. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "perfdata/writer.h"

/* Zero all but `writer` to begin. */
struct build_id_list {
    struct writer *writer;
    struct strmap seen; /* paths */
    struct arena paths;
};

/*
 * Lists the file of TID's MAPPING unless it is listed already. The vdso has no file, so it is saved in perf's
 * build-id cache, ~/.debug. If that fails it is not listed, and readers take their own.
 */
void build_id_list_add(struct build_id_list *list, int32_t tid, const struct writer_mapping *mapping);
void build_id_list_free(struct build_id_list *list);

/*
 * Opens the file that a reader will take for the thread TID's MAPPING; negative if there is none. One that
 * has been deleted is first saved in the build-id cache.
 */
int open_recorded_file(int32_t tid, const struct writer_mapping *mapping);
