/* What a recording says about each function and each of its instructions. */
#pragma once

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"
#include "machine/machine.h"

/* The samples of one event at one place. They form a list, with an entry for each event seen there. */
struct hits {
    uint64_t samples, period;
    uint32_t event; /* its index */
    struct hits *next;
};

/* The entry for EVENT in LIST; one of zeros if there is none. */
struct hits hits_find(const struct hits *list, uint32_t event);

/* Adds AMOUNT to its event's entry in LIST, which is made in ARENA if need be. */
void hits_add(struct hits **list, struct hits amount, struct arena *arena);

/* What happened at one address. */
struct site {
    struct hits *hits;
    uint64_t executed, taken;         /* from a trace */
    uint64_t predicted, mispredicted; /* from branch stacks */
    uint32_t offset;                  /* in the function */
    uint8_t isa;                      /* enum isa, if a trace told it; else 0 */
};

/* Code that branch stacks show to have run straight through, from a branch's target to the next branch. */
struct lbr_range {
    uint32_t first, last; /* offsets of those two instructions */
    uint64_t count;
    uint64_t not_taken;     /* how often the branch at the end was not; few branch stacks have such entries */
    uint64_t predicted;     /* how often it was taken as predicted */
    uint64_t timed, cycles; /* how many passes have a cycle count, and their sum */
};

struct function {
    const struct symbol *symbol;
    const struct mapping *mapping; /* one of those in which it was seen */
    const struct task *task;       /* a thread that has that mapping */
    struct hits *hits;
    struct hashmap sites;      /* offset -> struct site */
    struct hashmap lbr_ranges; /* both offsets -> struct lbr_range */
    uint32_t index;            /* in the profile */
};

struct paths;

/* A zeroed one is empty. */
struct profile {
    VEC(struct function *) functions;
    VEC(const struct event *) events; /* by index */
    struct hits *hits;                /* of all samples, whether or not they are in a function */
    const struct event *traced;       /* if sites have exact counts: the event that they are samples of */
    struct paths *paths;              /* or NULL if call paths are not counted */
    bool has_branch_stacks, has_cycles;
    bool named_only; /* like perf, know no functions but those that have a symbol */
    struct hashmap by_symbol;
    struct strmap sampled_globals; /* by the linker's name, up to any "@" */
    struct arena arena;
};

/* A place in a function. */
struct function_offset {
    struct function *function; /* NULL if none holds the address */
    uint32_t offset;
};

/* Where ADDRESS of TASK's MAPPING, which may be NULL, is. Adds the function if it is new. */
struct function_offset profile_locate(struct profile *profile, const struct task *task,
                                      const struct mapping *mapping, uint64_t address);

/* The site at PLACE, which must be in a function; added if it is new. */
struct site *profile_site(struct profile *profile, struct function_offset place);

/* The range from FIRST to the offset LAST in the same function; added if it is new. */
struct lbr_range *profile_lbr_range(struct profile *profile, struct function_offset first, uint32_t last);

/* Counts samples at PLACE. Returns its site, if it is in a function. */
struct site *profile_add_hits(struct profile *profile, struct function_offset place, struct hits amount);

/* The start of a global function with samples that the linker knows as NAME, whatever follows an "@". */
struct function_offset profile_find_sampled(const struct profile *profile, const char *name);

/* If PLACE is a PLT stub, the start of a function with samples that it stands for, if any; else PLACE. */
struct function_offset profile_behind_stub(const struct profile *profile, struct function_offset place);

void profile_free(struct profile *profile);

static inline const char *function_name(const struct function *function)
{
    return symbol_name(function->symbol);
}

static inline struct image *function_image(const struct function *function)
{
    return function->mapping->image;
}

/* Where FUNCTION starts in its mapping. */
static inline uint64_t function_address(const struct function *function)
{
    return mapping_address(function->mapping, function->symbol->start);
}
