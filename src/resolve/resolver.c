#include "resolve/resolver.h"

#include "debuginfo/unwind.h"
#include "perfdata/features.h"
#include "perfdata/records.h"

enum {
    /* No stack copy is large enough for more, and unwinding must end even if the rules loop. */
    UNWIND_LIMIT = 1 << 14,
};

/* A thread's previous LBR call stack, and the callers that have fallen off its far end. */
struct stitch {
    VEC(struct branch_entry) branches;
    uint64_t branch_index;
    VEC(uint64_t) lost_callers; /* outermost first */
};

unsigned find_stitch_depth(const struct recording *recording, struct warnings *warnings)
{
    const uint64_t needed = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_HW_INDEX;
    const char *depth = features_capability(recording_features(recording), NULL, "branches");
    for (size_t i = 0; depth && i < recording_event_count(recording); i++)
        if ((recording_event(recording, i)->attr.branch_sample_type & needed) == needed)
            return (uint16_t)strtoul(depth, NULL, 10);
    warnings_add(warnings, WARNING_OPTION, NULL,
                 "Can't find LBR callchain, so --stitch-lbr has no effect. It needs a recording made with "
                 "--call-graph lbr by perf 5.8 or later");
    return 0;
}

void resolver_init(struct resolver *resolver, const struct resolver_options *options)
{
    const char *arch = recording_features(options->recording)->arch;
    *resolver = (struct resolver){
        .options = *options,
        .recorded_events = recording_event_count(options->recording),
        .unwinder = unwinder_create(arch ? arch_find(arch) : arch_host()),
        .tracepoints = {options->recording},
    };
}

void resolver_free(struct resolver *resolver)
{
    map_for_each (slot, &resolver->stitches) {
        struct stitch *thread = slot->value;
        vec_free(&thread->branches);
        vec_free(&thread->lost_callers);
        free(thread);
    }
    hashmap_free(&resolver->stitches);
    map_for_each (slot, &resolver->cgroups)
        free(slot->value);
    hashmap_free(&resolver->cgroups);
    vec_free(&resolver->frames);
    vec_free(&resolver->unwound);
    unwinder_destroy(resolver->unwinder);
    tracepoint_fields_free(&resolver->tracepoints);
}

static struct image *locate(const void *context, uint64_t address, uint64_t *position)
{
    const struct task *task = context;
    const struct mapping *mapping = space_find(task->user, address);
    if (!mapping)
        return NULL;
    *position = mapping_position(mapping, address);
    return mapping->image;
}

static void add_user_frame(struct resolver *resolver, uint64_t address, bool with_inlines)
{
    vec_push(&resolver->frames, (struct frame){address, PERF_RECORD_MISC_USER, with_inlines});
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
static void add_listed_frames(struct resolver *resolver, const struct sample *sample, size_t count)
{
    const uint64_t *chain = sample->callchain;
    bool with_inlines = resolver->options.inlines == INLINES_IN_TRACES_TOO &&
                        sample->event->index >= resolver->recorded_events;
    vec_reserve(&resolver->frames, count);
    struct frame *next = resolver->frames.items, *end = next + MIN(count, resolver->options.max_stack);
    uint8_t cpumode = PERF_RECORD_MISC_USER;
    for (size_t i = 0; i < count && next < end; i++) {
        if (LIKELY(chain[i] < PERF_CONTEXT_MAX))
            *next++ = (struct frame){chain[i], cpumode, with_inlines};
        else if (!(cpumode = marker_cpumode(chain[i])))
            return;
    }
    resolver->frames.count = (size_t)(next - resolver->frames.items);
}

/* On arm64 the caller of a function without a frame is only in the link register. */
static void insert_leaf_caller(struct resolver *resolver, const struct sample *sample,
                               const struct task *task)
{
    size_t count = resolver->frames.count, second = 1;
    while (second < count && resolver->frames.items[second - 1].cpumode != PERF_RECORD_MISC_USER)
        second++;
    if (second >= count)
        return;
    uint64_t caller = unwind_leaf_caller(resolver->unwinder, sample, &(struct address_space){locate, task});
    if (!caller || caller == resolver->frames.items[second].address)
        return;
    add_user_frame(resolver, caller, false);
    struct frame *frames = resolver->frames.items, inserted = frames[count];
    memmove(frames + second + 1, frames + second, (count - second) * sizeof(*frames));
    frames[second] = inserted;
}

/*
 * The LBR is a ring, so a deep stack overwrites its outermost calls. If the oldest entry now is where it was
 * in the thread's previous sample, whatever lay beyond it then is taken to lie beyond it still.
 */
static void stitch(struct stitch *thread, const struct sample *sample, uint64_t depth)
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
static bool add_lbr_frames(struct resolver *resolver, const struct sample *sample)
{
    size_t kernel_count = 0, limit = MIN(sample->callchain_count, resolver->options.max_stack);
    while (kernel_count < limit && sample->callchain[kernel_count] != PERF_CONTEXT_USER)
        kernel_count++;
    if (kernel_count == limit || !sample->branch_count)
        return false;
    add_listed_frames(resolver, sample, kernel_count);
    add_user_frame(resolver, sample->branches[0].to, false);
    for (size_t i = 0; i < sample->branch_count; i++)
        add_user_frame(resolver, sample->branches[i].from, false);
    if (resolver->options.stitch_depth) {
        struct stitch *thread = hashmap_get(&resolver->stitches, (uint32_t)sample->tid);
        if (!thread)
            hashmap_put(&resolver->stitches, (uint32_t)sample->tid, thread = xcalloc(1, sizeof(*thread)));
        stitch(thread, sample, resolver->options.stitch_depth);
        for (size_t i = thread->lost_callers.count; i > 0; i--)
            add_user_frame(resolver, thread->lost_callers.items[i - 1], false);
    }
    return true;
}

static void add_unwound_frames(struct resolver *resolver, const struct sample *sample,
                               const struct task *task)
{
    size_t limit = MIN(resolver->options.max_stack, UNWIND_LIMIT);
    vec_reserve(&resolver->unwound, limit);
    size_t count = unwind_stack(resolver->unwinder, sample, &(struct address_space){locate, task},
                                resolver->unwound.items, limit);
    for (size_t i = 0; i < count; i++)
        if (resolver->unwound.items[i])
            add_user_frame(resolver, resolver->unwound.items[i], resolver->options.inlines != INLINES_NEVER);
}

void resolver_collect_frames(struct resolver *resolver, const struct sample *sample, const struct task *task)
{
    resolver->frames.count = 0;
    if (!(sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) ||
        !add_lbr_frames(resolver, sample))
        add_listed_frames(resolver, sample, sample->callchain_count);
    if (sample->user_stack.size)
        add_unwound_frames(resolver, sample, task);
    else if (sample->user_registers.values)
        insert_leaf_caller(resolver, sample, task);
}

size_t frame_functions(const struct resolver *resolver, const struct task *task, const struct frame *frame,
                       struct function_frame functions[static FRAME_MAX_FUNCTIONS])
{
    struct place place = place_find(task, frame->cpumode, frame->address);
    functions[0] = (struct function_frame){place, place.symbol ? symbol_name(place.symbol) : NULL};
    if (!frame->with_inlines || !place.symbol)
        return 1;
    struct inline_frame inlines[FRAME_MAX_FUNCTIONS];
    size_t count = debuginfo_frames(place.mapping->image, mapping_position(place.mapping, place.address),
                                    !resolver->options.mangled_names, inlines, ARRAY_SIZE(inlines));
    for (size_t i = 0; i < count; i++) {
        bool inlined = strcmp(inlines[i].name, symbol_name(place.symbol)) != 0;
        functions[i] = (struct function_frame){place, inlines[i].name, inlined, inlines[i].source};
    }
    return MAX(count, 1);
}

void resolver_record(struct resolver *resolver, const struct record *record)
{
    if (record->type != PERF_RECORD_CGROUP)
        return;
    struct cgroup_record cgroup = record_cgroup(record);
    if (!hashmap_get(&resolver->cgroups, cgroup.id))
        hashmap_put(&resolver->cgroups, cgroup.id, xstrdup(cgroup.path));
}

const char *resolver_cgroup(const struct resolver *resolver, const struct sample *sample)
{
    return hashmap_get(&resolver->cgroups, sample->cgroup);
}
