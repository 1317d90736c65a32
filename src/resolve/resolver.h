/* Works out what a sample means, as values: its frames, its cgroup and its tracepoint's fields. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"
#include "resolve/place.h"
#include "resolve/tracepoint_fields.h"

enum inline_frames {
    INLINES_WHEN_UNWINDING, /* as in perf */
    INLINES_NEVER,
    INLINES_IN_TRACES_TOO, /* --inline */
};

struct resolver_options {
    const struct recording *recording;
    unsigned max_stack;
    unsigned stitch_depth; /* how many entries the processor's LBR has, if stacks are stitched; else 0 */
    enum inline_frames inlines;
    bool mangled_names;
};

/* One address of a call chain. */
struct frame {
    uint64_t address;
    uint8_t cpumode;
    bool with_inlines; /* the functions inlined there are frames too */
};

/* Each thread needs its own. For stitching and for cgroups, one must see the whole recording in order. */
struct resolver {
    struct resolver_options options;
    VEC(struct frame) frames; /* of the latest sample, innermost first */

    size_t recorded_events;
    struct unwinder *unwinder;
    VEC(uint64_t) unwound;
    struct hashmap stitches; /* by thread */
    struct hashmap cgroups;  /* paths, by ID */
    struct tracepoint_fields tracepoints;
};

/* The `stitch_depth` for --stitch-lbr, or 0 with a warning. */
unsigned find_stitch_depth(const struct recording *recording, struct warnings *warnings);

void resolver_init(struct resolver *resolver, const struct resolver_options *options);
void resolver_free(struct resolver *resolver);

/* Sets `frames` to SAMPLE's call chain: from the kernel's list, from the LBR call stack, or by unwinding. */
void resolver_collect_frames(struct resolver *resolver, const struct sample *sample, const struct task *task);

/* A function that a frame is in. */
struct function_frame {
    struct place place;
    const char *name;          /* NULL if it is not known */
    bool inlined;              /* the name is from the debug data, and is not the symbol's */
    struct source_line source; /* the path is NULL unless inline frames were found */
};

enum {
    FRAME_MAX_FUNCTIONS = 128
};

/* Stores the functions of FRAME, innermost first, and returns how many: one, unless it is `with_inlines`. */
size_t frame_functions(const struct resolver *resolver, const struct task *task, const struct frame *frame,
                       struct function_frame functions[static FRAME_MAX_FUNCTIONS]);

/* Takes in a record, of which only those about cgroups matter. */
void resolver_record(struct resolver *resolver, const struct record *record);

/* The path of SAMPLE's cgroup, or NULL. */
const char *resolver_cgroup(const struct resolver *resolver, const struct sample *sample);
