/* What one worker needs to turn samples into text: caches, and whatever is carried from line to line. */
#pragma once

#include "debuginfo/lines.h"
#include "script/plan.h"
#include "script/text_cache.h"

/* One address of a call chain. */
struct frame {
    uint64_t address;
    uint8_t cpumode;
    bool with_inlines; /* the functions inlined there are frames too */
};

/* What is remembered about a thread. Only an ordered plan uses it. */
struct thread_memory {
    struct source_line shown_source; /* the last that srccode printed */
    bool in_graph;                   /* it is inside a function that --graph-function names */
    uint32_t graph_depth;            /* the call depth of that function */

    /* For --stitch-lbr: the previous sample's stack, and the callers that have fallen off its far end. */
    VEC(struct branch_entry) branches;
    uint64_t branch_index;
    VEC(uint64_t) lost_callers; /* outermost first */
};

enum {
    REMEMBERED_IDENTITIES = 32,
    REMEMBERED_SIZE = 64,
    REMEMBERED_CHAINS = 32,
};

/* A recent call chain. The thread's next one mostly has the same outer frames, whose text is then one copy.
 */
struct remembered_chain {
    const struct layout *layout;
    const struct task *task;
    VEC(struct remembered_frame {
        struct frame frame;
        size_t size; /* of its text and that of all the frames outside it */
    }) frames;       /* outermost first */
    char *text;      /* filled from the end */
    size_t capacity;
};

/* The start of a recent line, up to the point in its time. The thread's next line mostly has the same. */
struct remembered_identity {
    const struct layout *layout;
    const struct task *task;
    uint64_t second;
    int32_t pid, tid, cpu;
    uint8_t size;
    char text[REMEMBERED_SIZE];
};

struct printer {
    const struct plan *plan;
    struct text_cache cache;
    struct disassembler *disassembler;
    struct unwinder *unwinder;
    struct tracepoint_printer *tracepoints;
    VEC(struct frame) frames;
    VEC(uint64_t) unwound;
    struct remembered_identity identities[REMEMBERED_IDENTITIES];
    struct remembered_chain chains[REMEMBERED_CHAINS];
    uint32_t noted_faults; /* bit N is set once the warnings explain enum span_fault N */

    /* Only an ordered plan uses the rest. */
    struct hashmap threads;        /* tid -> struct thread_memory */
    struct hashmap cgroups;        /* id -> path */
    struct hashmap visited_images; /* the set of those that samples were in so far, for brstackoff */
    uint64_t reference_time;
    size_t indent_width, data_source_width; /* of columns that adapt to what they have held */
    bool switched_off;
};

/* One sample, or the identity of another record, on its way to becoming text. */
struct line {
    struct printer *printer;
    const struct layout *layout;
    const struct sample *sample;
    const struct task *task;
    uint32_t record_type; /* 0 for a sample */
};

/* Tells the texts in a printer's cache apart. */
enum text_kind {
    TEXT_IP,
    TEXT_BRANCH_SOURCE,
    TEXT_ADDR,
    TEXT_SRCLINE,
    TEXT_INSTRUCTION,
    TEXT_FRAME,
    TEXT_INLINE_FRAMES,
    TEXT_INLINE_LINES,
    TEXT_BRANCH_PAIR,
    TEXT_BRANCH_SPAN,
};

struct printer *printer_create(const struct plan *plan);
void printer_destroy(struct printer *printer);

struct thread_memory *printer_thread(struct printer *printer, int32_t tid);

static inline struct line printer_line(struct printer *printer, const struct sample *sample,
                                       const struct task *task)
{
    return (struct line){printer, plan_layout(printer->plan, sample->event), sample, task};
}

/* The misc bits of the record's header, which a sample from a trace does not have. */
static inline uint16_t line_misc(const struct line *line)
{
    return line->layout->from_trace ? 0 : line->sample->misc;
}

/* Runs a layout's identity, head or body. */
static inline void line_write(const struct line *line, field_writer *const *writers, struct text *out)
{
    for (; *writers; writers++)
        (*writers)(line, out);
}

/* The key for text of KIND about ADDRESS, which is looked up in the privilege level CPUMODE only. */
static inline struct text_key line_key(const struct line *line, enum text_kind kind, uint8_t cpumode,
                                       uint64_t address)
{
    const struct space *space = cpumode == PERF_RECORD_MISC_KERNEL ? line->task->kernel
                                : cpumode == PERF_RECORD_MISC_USER ? line->task->user
                                                                   : NULL;
    return (struct text_key){space, address, kind | line->layout->kind << 8};
}

/* The key for text of KIND about ADDRESS, which may be in the kernel or not, whichever the sample is. */
static inline struct text_key line_key_anywhere(const struct line *line, enum text_kind kind,
                                                uint64_t address)
{
    return (struct text_key){line->task, address,
                             kind | line->layout->kind << 8 | (unsigned)line->sample->cpumode << 16};
}

/* Adds the image at ADDRESS, if there is one, to the printer's visited_images. */
void line_visit(const struct line *line, uint8_t cpumode, uint64_t address);

/* --graph-function, then --switch-on and --switch-off. They must see each line that passes the filters. */
bool line_passes_gates(const struct line *line);
