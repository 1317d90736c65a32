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

static void note(struct pt_trace *trace, const struct task *task, uint8_t cpumode, uint64_t ip,
                 uint64_t order)
{
    const struct mapping *mapping = ip ? task_mapping(task, cpumode, ip) : NULL;
    if (!mapping)
        return;
    uint64_t *first = hashmap_get(&trace->first_samples, image_index(mapping->image));
    if (first)
        *first = MIN(*first, order);
    else
        hashmap_put(&trace->first_samples, image_index(mapping->image),
                    arena_copy(&trace->arena, &order, sizeof(order)));
}

void pt_note_recorded_sample(struct pt_trace *trace, const struct record *record)
{
    struct sample sample;
    if (trace->source.itrace.errors && sample_parse_identity(record, &sample))
        note(trace, machine_task(trace->setup->machine, sample.pid, sample.tid, record->ordinal),
             sample.cpumode, sample.ip, pt_record_order(trace, record));
}

void pt_note_mapping(struct pt_trace *trace, const struct record *record)
{
    struct mmap_record map = record_mmap(record);
    if (trace->source.itrace.errors && strcmp(map.path, "[vdso]") == 0)
        vec_push(&trace->vdso_users, machine_task(trace->setup->machine, map.pid, map.tid, record->ordinal));
}

void pt_note_samples(struct pt_trace *trace, const struct flow_batch *batch)
{
    const struct itrace *itrace = &trace->source.itrace;
    if (!itrace->errors)
        return;
    vec_for_each (item, &batch->items) {
        bool shown = item->kind == FLOW_SYNTH || (item->kind == FLOW_BRANCH && itrace->branches &&
                                                  branch_passes(itrace_branch_filter(itrace), item->flags));
        if (!shown || item->event->block)
            continue;
        bool kernel = machine_is_kernel_address(trace->setup->machine, item->event->from);
        note(trace, item->task, kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, item->event->from,
             item->order);
    }
}

bool pt_missing_file_is_known(const struct pt_decoder *decoder, const struct image *image)
{
    return decoder->failed_reads[image_index(image)] >= SHOWN_FAILED_READS;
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
    const uint64_t *first = hashmap_get(&decoder->trace->first_samples, image_index(image));
    bool tried = first && *first <= decoder->state.context.order;
    vec_for_each (task, &decoder->trace->vdso_users)
        tried = tried || is_tried_for_width((*task)->user, image);
    decoder->failed_reads[image_index(image)] += tried ? SHOWN_FAILED_READS : 1;
}
