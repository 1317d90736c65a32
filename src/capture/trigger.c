#ifdef __x86_64__
#include "capture/trigger.h"

#include "capture/callers.h"
#include "capture/side_band.h"

#include <sys/mman.h>

struct error *trigger_init(struct trigger *trigger, const struct capture_options *options)
{
    *trigger = (struct trigger){options};
    struct error *error = options->start_at ? start_points_create(options->start_at, &trigger->points) : NULL;
    if (!error) {
        trigger->images = process_images_create(options->pid);
        trigger->unwinder = unwinder_create(arch_host());
    }
    return error;
}

void trigger_free(struct trigger *trigger)
{
    if (trigger->points)
        start_points_destroy(trigger->points);
    unwinder_destroy(trigger->unwinder);
    process_images_destroy(trigger->images);
}

/* Moves the breakpoints of MAPPING to the table PRESENT, after planting those that are missing. */
static void plant_in(struct trigger *trigger, struct tracee *tracee, const struct writer_mapping *mapping,
                     struct hashmap *present)
{
    struct image *image =
        mapping->flags == MAP_PRIVATE ? process_images_get(trigger->images, tracee->tid, mapping) : NULL;
    if (!image)
        return;
    const start_point_list *points = start_points_in(trigger->points, image);
    if (tracee->memory->unseen)
        return;
    vec_for_each (point, points) {
        uint64_t offset = point->position - (mapping->inode ? mapping->offset : 0),
                 address = mapping->start + offset;
        struct breakpoint *breakpoint =
            offset < mapping->size ? tracee_memory_plant(tracee->memory, tracee->tid, address) : NULL;
        if (!breakpoint)
            continue;
        breakpoint->is_start = point->kind != POINT_LOADER;
        breakpoint->is_entry = point->kind == POINT_ENTRY;
        hashmap_remove(&tracee->memory->breakpoints, address);
        hashmap_put(present, address, breakpoint);
    }
}

void trigger_plant(struct trigger *trigger, struct tracee *tracee)
{
    struct tracee_memory *memory = tracee->memory;
    memory->has_new_code = memory->unseen != 0;
    if (trigger_is_spent(trigger))
        tracee_memory_unplant(memory, tracee->tid);
    if (!trigger->points || trigger_is_spent(trigger))
        return;
    emulator_forget(&tracee->tools->emulator);
    tracee_memory_read_maps(memory, tracee->tid);
    struct hashmap present = {0};
    vec_for_each (mapping, &memory->maps.code.list)
        plant_in(trigger, tracee, mapping, &present);
    /* The rest have gone with their library, unless that is only being changed. */
    map_for_each (slot, &memory->breakpoints) {
        if (address_set_find(&memory->maps.all, slot->key) &&
            !code_maps_find(&memory->maps.code, slot->key, 1))
            hashmap_put(&present, slot->key, slot->value);
        else
            free(slot->value);
    }
    hashmap_free(&memory->breakpoints);
    memory->breakpoints = present;
}

static struct traced_frame frame_at(struct trigger *trigger, const struct tracee *tracee, uint64_t slot,
                                    const struct shadow_stack *callers)
{
    const struct process_maps *maps = &tracee->memory->maps;
    const struct address_span *stack = address_set_find(&maps->all, slot);
    struct traced_frame frame = {slot, stack ? stack->end : UINT64_MAX};
    if (!callers->frames.count)
        return frame;
    frame.return_address = vec_last(&callers->frames)->caller;
    /* The stacks of goroutines lie side by side in the heap. */
    const struct shadow_frame *outermost = callers->frames.items;
    uint64_t position;
    struct image *image =
        process_images_locate(trigger->images, tracee->tid, &maps->code, outermost->caller, &position);
    const struct symbol *function = image ? image_symbol_at(image, position) : NULL;
    if (function && strncmp(function->raw_name, "runtime.goexit", strlen("runtime.goexit")) == 0)
        frame.top = MIN(frame.top, outermost->top);
    return frame;
}

void trigger_start(struct trigger *trigger, struct tracee *tracee, const struct breakpoint *breakpoint)
{
    emulator_forget(&tracee->tools->emulator);
    if (!tracee->memory->followed)
        tracee_memory_forget(tracee->memory); /* the code may have changed unseen */
    tracee_set_mode(tracee, MODE_TRACED);
    tracee->rseq = UINT64_MAX;
    tracee->memory->cpu_time.is_known = false;
    side_band_introduce(tracee);
    uint64_t return_slot;
    struct shadow_stack callers = callers_find(trigger->unwinder, trigger->images, tracee, &return_slot);
    if (breakpoint)
        tracee->frame =
            frame_at(trigger, tracee, breakpoint->is_entry ? tracee->registers.rsp : return_slot, &callers);
    side_band_add(tracee, (struct side_event){SIDE_CALLERS, .callers = callers});
}

void trigger_take_breakpoint(struct trigger *trigger, struct tracee *tracee, struct breakpoint breakpoint)
{
    if (!breakpoint.is_planted)
        return;
    bool counts = breakpoint.is_start && tracee->unpassed_sp != tracee->registers.rsp;
    if (tracee->unpassed_sp == tracee->registers.rsp)
        tracee->unpassed_sp = 0;
    if (counts && ++trigger->reached > trigger->options->after) {
        trigger_start(trigger, tracee, &breakpoint);
        return;
    }
    if (!breakpoint.is_start)
        trigger_plant(trigger, tracee);
    tracee_pass_breakpoint(tracee);
}

struct error *trigger_failure(struct trigger *trigger)
{
    const struct capture_options *options = trigger->options;
    if (!trigger->points || trigger_call_count(trigger))
        return NULL;
    struct error *error = start_points_absence(trigger->points);
    if (error)
        return error;
    if (!trigger->reached)
        return error_advise(error_new(ERROR_USAGE, "--start-at: '%s' was never reached", options->start_at),
                            "%s", start_points_advice(trigger->points));
    return error_advise(error_new(ERROR_USAGE,
                                  "--start-at: '%s' was never reached after the %" PRIu64
                                  " time%s that --after passed over",
                                  options->start_at, trigger->reached, trigger->reached == 1 ? "" : "s"),
                        "give --after less than %" PRIu64, trigger->reached);
}
#endif
