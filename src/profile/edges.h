/*
 * An edge profile: how often each branch was taken, and how often the code between two taken branches ran. It
 * is kept by file and ELF address, so that processes and recordings add up.
 */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"
#include "resolve/filter.h"

/* The end of a branch that lies in another file, or is not known. */
#define OUTSIDE_FILE UINT64_MAX

/* How the flow got to the start of a range. */
enum range_entry {
    ENTERED_BY_BRANCH, /* a jump or call in the same file */
    ENTERED_BY_RETURN, /* or by any branch from another file */
    ENTERED_UNSEEN,    /* the trace began there, or came back from the kernel */
};

/* Instructions that ran one after another. */
struct edge_range {
    uint64_t first, last; /* the addresses of the first and the last instruction */
    uint64_t count;
    uint8_t last_size; /* 0 if it is not known, as in branch stacks */
    uint8_t isa;       /* enum isa */
    uint8_t entry;     /* enum range_entry */
    bool is_cut;       /* it ends in an interrupt, a system call or a gap, and not in a taken branch */
    bool is_empty;     /* it was cut before its first instruction; a settled profile has none */
};

static inline uint64_t edge_range_end(const struct edge_range *range)
{
    return range->last + range->last_size;
}

static inline bool edge_ranges_coincide(const struct edge_range *a, const struct edge_range *b)
{
    return a->first == b->first && a->last == b->last;
}

struct edge_branch {
    uint64_t from, to; /* one of them may be OUTSIDE_FILE */
    uint64_t count, mispredicted;
};

/* Once the profile is settled, both lists are in order of their addresses and have no entry twice. */
struct edge_file {
    struct image *image; /* of the first recording that has the best copy of the file */
    VEC(struct edge_range) ranges;
    VEC(struct edge_branch) branches;
    size_t merged; /* how many entries both had when equal ones were last merged */
};

/* Set the first two members of a zeroed one. */
struct edge_profile {
    const struct filter *filter;
    bool (*by_default)(struct image *image); /* chooses the files to count if the filter names none */

    VEC(struct edge_file *) files;    /* once it is settled, in order of their names */
    VEC(struct edge_file *) by_image; /* in the recording that is being counted */
    bool needs_recording;             /* that one, as some file has its image */
    struct arena arena;
};

/* An address in a counted file. */
struct edge_place {
    struct edge_file *file; /* NULL if the code is in none */
    uint64_t address;       /* then OUTSIDE_FILE */
};

/* Call it before counting each recording. */
void edge_profile_next_recording(struct edge_profile *profile);

/* The file of IMAGE, which is added if it is new; NULL if it is not counted. */
struct edge_file *edge_profile_file(struct edge_profile *profile, struct image *image);

/* Where ADDRESS of MAPPING, which may be NULL, is. */
struct edge_place edge_profile_locate(struct edge_profile *profile, const struct mapping *mapping,
                                      uint64_t address);

void edge_file_add_range(struct edge_file *file, const struct edge_range *range);

/* Adds a branch to the files of both its ends. */
void edge_profile_add_branch(struct edge_place from, struct edge_place to, uint64_t count,
                             uint64_t mispredicted);

/* How a branch of this KIND enters the range at TO. */
static inline enum range_entry edge_entry(struct edge_place from, struct edge_place to, enum insn_kind kind)
{
    return from.file != to.file || kind == INSN_RETURN ? ENTERED_BY_RETURN : ENTERED_BY_BRANCH;
}

/* Ends the counting: joins the ranges that interrupts have cut, and sorts. */
void edge_profile_settle(struct edge_profile *profile);

void edge_profile_free(struct edge_profile *profile);

/* Each instruction from ADDRESS up to that of the next level ran COUNT times. */
struct count_level {
    uint64_t address, count;
    uint8_t isa;
};

typedef VEC(struct count_level) count_levels;

/* Fills LEVELS from a trace's settled FILE. One begins wherever a range begins or ends; the last has 0. */
void edge_file_levels(const struct edge_file *file, count_levels *levels);
