#include "script/frames.h"

#include "debuginfo/unwind.h"

enum {
    /* No stack copy is large enough for more, and unwinding must end even if the rules loop. */
    UNWIND_LIMIT = 1 << 14,
};

static struct image *locate(const void *context, uint64_t address, uint64_t *position)
{
    const struct task *task = context;
    const struct mapping *mapping = space_find(task->user, address);
    if (!mapping)
        return NULL;
    *position = mapping_position(mapping, address);
    return mapping->image;
}

static void add_user_frame(struct printer *printer, uint64_t address, bool with_inlines)
{
    vec_push(&printer->frames, (struct frame){address, PERF_RECORD_MISC_USER, with_inlines});
}

/* The privilege level that a marker in a call chain announces, or 0 if it is not a host's. */
static uint8_t marker_cpumode(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    default:
        return 0;
    }
}

/* Takes the first COUNT entries of the sample's list. With a marker that makes no sense, none is trusted. */
static void add_listed_frames(const struct line *line, size_t count)
{
    struct printer *printer = line->printer;
    const struct plan *plan = printer->plan;
    const uint64_t *chain = line->sample->callchain;
    bool with_inlines = plan->settings->inlines == INLINES_IN_TRACES_TOO && line->layout->from_trace;
    vec_reserve(&printer->frames, count);
    struct frame *next = printer->frames.items, *end = next + MIN(count, plan->max_stack);
    uint8_t cpumode = PERF_RECORD_MISC_USER;
    for (size_t i = 0; i < count && next < end; i++) {
        if (LIKELY(chain[i] < PERF_CONTEXT_MAX))
            *next++ = (struct frame){chain[i], cpumode, with_inlines};
        else if (!(cpumode = marker_cpumode(chain[i])))
            return;
    }
    printer->frames.count = (size_t)(next - printer->frames.items);
}

/* On arm64 the caller of a function without a frame is only in the link register. */
static void insert_leaf_caller(const struct line *line)
{
    struct printer *printer = line->printer;
    size_t count = printer->frames.count, second = 1;
    while (second < count && printer->frames.items[second - 1].cpumode != PERF_RECORD_MISC_USER)
        second++;
    if (second >= count)
        return;
    uint64_t caller =
        unwind_leaf_caller(printer->unwinder, line->sample, &(struct address_space){locate, line->task});
    if (!caller || caller == printer->frames.items[second].address)
        return;
    add_user_frame(printer, caller, false);
    struct frame *frames = printer->frames.items, inserted = frames[count];
    memmove(frames + second + 1, frames + second, (count - second) * sizeof(*frames));
    frames[second] = inserted;
}

/*
 * The LBR is a ring, so a deep stack overwrites its outermost calls. If the oldest entry now is where it was
 * in the thread's previous sample, whatever lay beyond it then is taken to lie beyond it still.
 */
static void stitch(struct thread_memory *thread, const struct sample *sample, uint64_t depth)
{
    uint64_t oldest_slot = depth - sample->branch_count + sample->branch_hw_index + 1;
    uint64_t before = thread->branch_index - oldest_slot + (thread->branch_index > oldest_slot ? 0 : depth);
    const struct branch_entry *oldest = &sample->branches[sample->branch_count - 1];
    if (before < thread->branches.count &&
        memcmp(&thread->branches.items[before], oldest, sizeof(*oldest)) == 0) {
        for (size_t i = thread->branches.count - 1; i > before; i--)
            vec_push(&thread->lost_callers, thread->branches.items[i].from);
    } else {
        thread->lost_callers.count = 0;
    }
    thread->branches.count = 0;
    for (size_t i = 0; i < sample->branch_count; i++)
        vec_push(&thread->branches, sample->branches[i]);
    thread->branch_index = sample->branch_hw_index;
}

/* The LBR call stack stands for the user part of the chain. False if there is no such part. */
static bool add_lbr_frames(const struct line *line)
{
    struct printer *printer = line->printer;
    const struct sample *sample = line->sample;
    size_t kernel_count = 0, limit = MIN(sample->callchain_count, printer->plan->max_stack);
    while (kernel_count < limit && sample->callchain[kernel_count] != PERF_CONTEXT_USER)
        kernel_count++;
    if (kernel_count == limit || !sample->branch_count)
        return false;
    add_listed_frames(line, kernel_count);
    add_user_frame(printer, sample->branches[0].to, false);
    for (size_t i = 0; i < sample->branch_count; i++)
        add_user_frame(printer, sample->branches[i].from, false);
    if (printer->plan->stitch_depth) {
        struct thread_memory *thread = printer_thread(printer, sample->tid);
        stitch(thread, sample, printer->plan->stitch_depth);
        for (size_t i = thread->lost_callers.count; i > 0; i--)
            add_user_frame(printer, thread->lost_callers.items[i - 1], false);
    }
    return true;
}

static void add_unwound_frames(const struct line *line)
{
    struct printer *printer = line->printer;
    size_t limit = MIN(printer->plan->max_stack, UNWIND_LIMIT);
    vec_reserve(&printer->unwound, limit);
    size_t count = unwind_stack(printer->unwinder, line->sample, &(struct address_space){locate, line->task},
                                printer->unwound.items, limit);
    for (size_t i = 0; i < count; i++)
        if (printer->unwound.items[i])
            add_user_frame(printer, printer->unwound.items[i],
                           printer->plan->settings->inlines != INLINES_NEVER);
}

void frames_collect(const struct line *line)
{
    const struct sample *sample = line->sample;
    line->printer->frames.count = 0;
    if (!(sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) || !add_lbr_frames(line))
        add_listed_frames(line, sample->callchain_count);
    if (sample->user_stack.size)
        add_unwound_frames(line);
    else if (sample->user_registers.values)
        insert_leaf_caller(line);
}

size_t frame_functions(const struct plan *plan, const struct task *task, const struct frame *frame,
                       struct function_frame functions[static FRAME_MAX_FUNCTIONS])
{
    struct place place = place_find(task, frame->cpumode, frame->address);
    functions[0] = (struct function_frame){place, place.symbol ? symbol_name(place.symbol) : NULL};
    if (!frame->with_inlines || !place.symbol)
        return 1;
    struct inline_frame inlines[FRAME_MAX_FUNCTIONS];
    size_t count = debuginfo_frames(place.mapping->image, mapping_position(place.mapping, place.address),
                                    !plan->settings->mangled_names, inlines, ARRAY_SIZE(inlines));
    for (size_t i = 0; i < count; i++) {
        bool inlined = strcmp(inlines[i].name, symbol_name(place.symbol)) != 0;
        functions[i] = (struct function_frame){place, inlines[i].name, inlined, inlines[i].source};
    }
    return MAX(count, 1);
}
