/* What one worker needs to turn samples into text: caches, and whatever is carried from line to line. */
#pragma once

#include "fields/text_cache.h"
#include "script/line_writers.h"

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
    const struct line_writers *writers; /* by the index of the event */
    struct resolver resolver;
    struct text_cache cache;
    struct disassembler *disassembler;
    struct tracepoint_printer *tracepoints;
    struct remembered_identity identities[REMEMBERED_IDENTITIES];
    struct remembered_chain chains[REMEMBERED_CHAINS];
    uint32_t noted_faults; /* bit N is set once the warnings explain enum span_fault N */

    size_t indent_width; /* of the callindent column */

    /* The latest dso field of a block's text, which the next address most likely has too. */
    const struct mapping *dso_mapping;
    struct text dso;

    /* Only an ordered plan uses the rest. */
    struct gates gates;
    struct hashmap shown_sources;  /* by thread, the last struct source_line that srccode printed */
    struct hashmap visited_images; /* the set of those that samples were in so far, for brstackoff */
    uint64_t reference_time;
    size_t data_source_width; /* its column adapts to what it has held */
};

/* One sample, or the identity of another record, on its way to becoming text. */
struct line {
    struct printer *printer;
    const struct layout *layout;
    const struct line_writers *writers;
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

struct printer *printer_create(const struct plan *plan, const struct line_writers *writers);
void printer_destroy(struct printer *printer);

static inline struct line printer_line(struct printer *printer, const struct sample *sample,
                                       const struct task *task)
{
    return (struct line){printer, plan_layout(printer->plan, sample->event),
                         &printer->writers[sample->event->index], sample, task};
}

/* Runs a line's identity, head or body. */
static inline void line_write(const struct line *line, field_writer *const *writers, struct text *out)
{
    for (; *writers; writers++)
        (*writers)(line, out);
}

/* The key for text of KIND about ADDRESS, which is looked up in the privilege level CPUMODE only. */
static inline struct text_key line_key(const struct line *line, enum text_kind kind, uint8_t cpumode,
                                       uint64_t address)
{
    return text_key_in(line->task, cpumode, address, kind | line->layout->kind << 8);
}

/* The key for text of KIND about ADDRESS, which may be in the kernel or not, whichever the sample is. */
static inline struct text_key line_key_anywhere(const struct line *line, enum text_kind kind,
                                                uint64_t address)
{
    return text_key_anywhere(line->task, line->sample->cpumode, address, kind | line->layout->kind << 8);
}

/* Adds the image at ADDRESS, if there is one, to the printer's visited_images. */
void line_visit(const struct line *line, uint8_t cpumode, uint64_t address);
