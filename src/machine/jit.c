/* Maps the code in jitdump files at the times when it was loaded. */
#include "machine/state.h"

/* Turns the times of DUMP into the recording's. If they cannot be compared, all its code is there at once. */
static void convert_times(struct machine *machine, struct jitdump *dump, struct image *file,
                          const struct record *record)
{
    const struct event *event = record->event ? record->event : recording_event(machine->recording, 0);
    bool comparable =
        record->time && (dump->tsc_times ? machine->time_conversion.multiplier : event->attr.use_clockid);
    if (!comparable && dump->loads.count)
        warnings_add(machine->warnings, WARNING_TIME, "record with 'perf record -k mono'",
                     "the times in %s are not on the recording's clock, so where code was replaced its last "
                     "version is shown",
                     image_name(file));
    /* Threads can log out of order, but what follows in the file replaces what precedes. */
    uint64_t earliest = UINT64_MAX - 1;
    for (size_t i = dump->loads.count; i--;) {
        struct jit_load *load = &dump->loads.items[i];
        uint64_t time = !comparable       ? 0
                        : dump->tsc_times ? time_conv_apply(&machine->time_conversion, load->time)
                                          : load->time;
        load->time = earliest = MIN(earliest, time);
    }
}

void jit_open(struct machine *machine, struct process *process, struct image *file,
              const struct record *record)
{
    if (process->jit_file == file)
        return;
    process->jit_file = file;
    struct jit_queue queue = {process, file, jitdump_read(file)};
    convert_times(machine, &queue.dump, file, record);
    vec_push(&machine->jit_queues, queue);
    jit_advance(machine, record->time);
}

static void load_code(struct machine *machine, struct jit_queue *queue, const struct jit_load *load)
{
    struct image *image = jitdump_image(queue->file, &queue->dump, load);
    process_map(machine, queue->process, image, load->address, load->code.size, load->address);
    vec_last(&queue->process->versions)->jit_time = load->time;
}

void jit_advance(struct machine *machine, uint64_t time)
{
    machine->next_jit_time = UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < machine->jit_queues.count; i++) {
        struct jit_queue *queue = &machine->jit_queues.items[i];
        const struct jit_load *loads = queue->dump.loads.items;
        for (; queue->next < queue->dump.loads.count && loads[queue->next].time <= time; queue->next++)
            load_code(machine, queue, &loads[queue->next]);
        if (queue->next < queue->dump.loads.count) {
            machine->next_jit_time = MIN(machine->next_jit_time, loads[queue->next].time);
            machine->jit_queues.items[kept++] = *queue;
        } else {
            vec_free(&queue->dump.loads);
        }
    }
    machine->jit_queues.count = kept;
}

bool jit_occupies(const struct process *process, const struct mmap_record *mmap)
{
    const struct space *space = process->jit_file ? process_space(process) : NULL;
    for (const struct mapping *mapping = space_next(space, mmap->start);
         mapping && (mapping->start <= mmap->start || mapping->start - mmap->start < mmap->length);
         mapping = space_next(space, mapping->end))
        if (image_kind(mapping->image) == IMAGE_JIT)
            return true;
    return false;
}
