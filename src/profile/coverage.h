/* How often each source line, function and branch ran, with zero for those that did not. */
#pragma once

#include "base/pool.h"
#include "profile/edges.h"

struct covered_line {
    uint32_t line;
    uint64_t count;
};

struct covered_function {
    uint32_t line;
    const char *name;
    uint64_t count;
};

/* A conditional branch. */
struct covered_branch {
    uint32_t line;
    uint32_t index; /* among those of its line, in order of address */
    uint64_t count, taken;
};

/* Once the coverage is settled, each list is in order of lines, and the copies of the same code are added. */
struct covered_source {
    const char *path;
    VEC(struct covered_line) lines;
    VEC(struct covered_function) functions;
    VEC(struct covered_branch) branches;
};

/* A zeroed one is empty. */
struct coverage {
    VEC(struct covered_source *) sources; /* once it is settled, in order of their paths */
    struct strmap by_path;
    struct hashmap by_spelling; /* by the address of a path as the debug data has it */
    struct arena arena;
};

/* Adds all that the debug data of FILE, which was counted from traces, describes. False if that is nothing.
 */
bool coverage_add_file(struct coverage *coverage, const struct edge_file *file, struct pool *pool);

/* Adds all of OTHER, and frees that. */
void coverage_absorb(struct coverage *coverage, struct coverage *other);

void coverage_settle(struct coverage *coverage);
void coverage_free(struct coverage *coverage);

/* The source that debug data calls PATH, which is added if it is new; NULL if that names no file. */
struct covered_source *coverage_source(struct coverage *coverage, const char *path);
