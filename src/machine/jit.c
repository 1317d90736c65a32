/* Maps the code in jitdump files, and that which a capture has saved, at the times when it was loaded. */
#include "image/store.h"
#include "machine/state.h"
#include "perfdata/capture_note.h"

#include <time.h>

static const char *clock_remedy(const struct machine *machine, const struct jitdump *dump, bool timed)
{
    if (!dump->tsc_times)
        return jitdump_clock_remedy(machine->images);
    return timed ? "run without JITDUMP_USE_ARCH_TIMESTAMP, and record with 'perf record -k mono'"
                 : "record with 'perf record -T'";
}

/* Turns the times of DUMP into the recording's. If they cannot be compared, all its code is there at once. */
static void convert_times(struct machine *machine, struct jitdump *dump, struct image *file,
                          const struct record *record)
{
    const struct event *event = record->event ? record->event : recording_event(machine->recording, 0);
    bool monotonic = event->attr.use_clockid && event->attr.clockid == CLOCK_MONOTONIC;
    /* The mappings of a process that was already running have a time of zero. */
    bool timed = record->time || (event->attr.sample_type & PERF_SAMPLE_TIME);
    bool comparable = timed && (dump->tsc_times ? machine->time_conversion.multiplier : monotonic);
    if (!comparable && dump->loads.count)
        warnings_add(machine->warnings, WARNING_TIME, clock_remedy(machine, dump, timed),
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
    /* A forked child may go on writing to its parent's file. */
    struct process *process = load->pid != queue->dump.pid ? process_find(machine, (int32_t)load->pid) : NULL;
    if (!process || process->jit_file != queue->file)
        process = queue->process;
    process_map(machine, process, image, load->address, load->code.size, load->address);
    vec_last(&process->versions)->jit_time = load->time;
    process->has_jit_code = true;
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

void jit_apply_saved_code(struct machine *machine, const struct record *record,
                          const struct text_poke_record *poke)
{
    struct sample who;
    uint64_t start = poke->address, end = start + saved_code_extent(poke->new_code.size);
    if (!sample_parse_identity(record, &who) || who.tid == -1 || end <= start)
        return;
    struct process *process = thread_now(machine, who.pid, who.tid)->process;
    const struct space *before = process_space(process);
    /* Each part keeps the names of what was mapped there. */
    for (uint64_t from = start, to; from < end; from = to) {
        const struct mapping *next = space_next(before, from),
                             *under = next && next->start <= from ? next : NULL;
        to = MIN(end, under ? under->end : next ? next->start : end);
        if (under)
            image_note_saved_code(under->image, space_find(process->code_areas, from) != NULL);
        struct image *image = saved_code_image(
            machine->images, from, to - from, bytes_from(poke->new_code, from - start, SIZE_MAX),
            under ? under->image : NULL, under ? mapping_position(under, from) : 0);
        process_map(machine, process, image, from, to - from, from);
    }
    process->has_jit_code = true;
}
