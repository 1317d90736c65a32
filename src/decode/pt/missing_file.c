/*
 * How often a file that cannot be opened is an error. perf prints two errors for it and then keeps quiet; but
 * only one if it has already tried the file: for a sample that lacks its instruction, or to learn the width
 * of a process that maps the vdso.
 */
#include "decode/pt/decoder.h"
#include "machine/space.h"

enum {
    SHOWN_FAILED_READS = 2,
};

/* The order of the first sample in IMAGE, or UINT64_MAX. */
static uint64_t first_sample(const struct hashmap *firsts, const struct image *image)
{
    return (uintptr_t)hashmap_get(firsts, image_index(image)) - UINT64_C(1);
}

static void note(struct hashmap *firsts, const struct mapping *mapping, uint64_t order)
{
    if (mapping && order < first_sample(firsts, mapping->image))
        hashmap_put(firsts, image_index(mapping->image), (void *)(uintptr_t)(order + 1));
}

void pt_note_recorded_sample(struct pt_source *source, const struct record *record)
{
    struct sample sample;
    if (!sample_parse_identity(record, &sample) || !sample.ip)
        return;
    const struct task *task =
        machine_task(source->base.setup->machine, sample.pid, sample.tid, record->ordinal);
    note(&source->first_samples, task_mapping(task, sample.cpumode, sample.ip),
         pt_record_order(source, record));
}

void pt_note_mapping(struct pt_source *source, const struct record *record)
{
    struct mmap_record map = record_mmap(record);
    if (strcmp(map.path, "[vdso]") == 0)
        vec_push(&source->vdso_users,
                 machine_task(source->base.setup->machine, map.pid, map.tid, record->ordinal));
}

void pt_note_samples(struct pt_trace *trace, const struct flow_batch *batch)
{
    const struct itrace *itrace = &trace->decoding->itrace;
    if (!itrace->errors)
        return;
    vec_for_each (item, &batch->items) {
        bool shown = item->kind == FLOW_SYNTH || (item->kind == FLOW_BRANCH && itrace->branches &&
                                                  branch_passes(itrace_branch_filter(itrace), item->flags));
        if (shown && !item->hidden && !item->event->block && item->event->from)
            note(&trace->first_samples, machine_mapping(trace->setup->machine, item->task, item->event->from),
                 item->order);
    }
}

bool pt_missing_file_is_known(const struct pt_decoder *decoder, const struct image *image)
{
    const struct pt_trace *trace = decoder->trace;
    return trace->decoding->checkpoints || (trace->plan.hides && !decoder->state.context.visible) ||
           trace->failed_reads[image_index(image)] >= SHOWN_FAILED_READS;
}

/* True if SPACE has IMAGE, and no file below it that can be opened. */
static bool is_tried_for_width(const struct space *space, const struct image *image)
{
    const struct mapping *own = space_next(space, 0), *lower = own;
    while (own && own->image != image)
        own = space_next(space, own->end);
    while (own && lower != own &&
           (image_kind(lower->image) != IMAGE_PROGRAM || !image_code_file(lower->image)))
        lower = space_next(space, lower->end);
    return own && lower == own;
}

void pt_count_missing_file(struct pt_decoder *decoder, const struct image *image)
{
    const struct pt_trace *trace = decoder->trace;
    uint64_t first =
        MIN(first_sample(&trace->source->first_samples, image), first_sample(&trace->first_samples, image));
    bool tried = first != UINT64_MAX && first <= decoder->state.context.order;
    vec_for_each (task, &trace->source->vdso_users)
        tried = tried || is_tried_for_width((*task)->user, image);
    trace->failed_reads[image_index(image)] += tried ? SHOWN_FAILED_READS : 1;
}
