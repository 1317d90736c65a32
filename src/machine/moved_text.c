/*
 * Code that a program has copied into anonymous memory at its old address, to have it in huge pages. No
 * record tells of an unmapping, so the same records can mean that a library was unloaded and a runtime got
 * its place.
 */
#include "image/perf_map.h"
#include "image/store.h"
#include "machine/state.h"

enum {
    LARGE_TEXT = 64 << 10, /* a runtime does not take just the place of this much code by chance */
};

static bool is_file(const struct mapping *mapping)
{
    return mapping && mapping->image && image_kind(mapping->image) == IMAGE_PROGRAM;
}

static bool overlap(const struct mapping *a, const struct mapping *b)
{
    return a->start < b->end && b->start < a->end;
}

/* The largest page size of which AREA has whole pages. */
static uint64_t page_size_of(struct mapping area)
{
    uint64_t bits = area.start | area.end | HUGE_PAGE;
    return bits & -bits;
}

/* Maps the parts of AREA that its image, a perf map, has names for. */
static void map_listed_code(struct machine *machine, struct process *process, struct mapping area)
{
    size_t count;
    const struct symbol *lines = image_symbols(area.image, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = MAX(lines[i].start, area.start);
        if (start < area.end && start - lines[i].start < MAX(lines[i].size, 1))
            process_map(machine, process, area.image, start,
                        MIN(MAX(lines[i].size, 1) - (start - lines[i].start), area.end - start), start);
    }
}

/*
 * If FILE, were it mapped that far, would have code in each page of AREA, maps it there. Names in a perf map
 * show that a library is gone. The program never is, so it loses only the addresses that they are for.
 */
static bool extend(struct machine *machine, struct process *process, struct mapping file, struct mapping area)
{
    uint64_t page = page_size_of(area), start = MAX(area.start, file.start - MIN(file.start, file.offset));
    bool named = image_kind(area.image) == IMAGE_PERF_MAP && perf_map_lists(area.image, area.start, area.end);
    if ((named && file.image != process->program) || start >= area.end ||
        !image_code_spans(file.image, mapping_position(&file, area.start + page - 1),
                          mapping_position(&file, area.end - page)))
        return false;
    process_map(machine, process, file.image, start, area.end - start, mapping_position(&file, start));
    if (named)
        map_listed_code(machine, process, area);
    process->code_areas = space_unmap(&machine->spaces, process->code_areas, area.start, area.end);
    return true;
}

static bool is_still_loaded(const struct process *process, const struct mapping *file, struct mapping area)
{
    if (file->image == process->program)
        return true;
    if (area.start == file->start && area.end == file->end && area.end - area.start >= LARGE_TEXT)
        return true;
    return area.start >= file->start && area.end <= file->end && page_size_of(area) == HUGE_PAGE;
}

bool moved_text_apply(struct machine *machine, struct process *process, struct mapping area,
                      struct image *map)
{
    area.image = map;
    const struct space *space = process_space(process);
    const struct mapping *under = space_next(space, area.start);
    if (under && overlap(under, &area)) {
        const struct mapping *file = is_file(under) ? under : &process->displaced;
        return is_file(file) && overlap(file, &area) && is_still_loaded(process, file, area) &&
               extend(machine, process, *file, area);
    }
    /* Of a process that was already running, only what is left of the file's mapping is recorded. */
    const struct mapping *before = space_find(space, area.start - 1);
    return is_file(before) && extend(machine, process, *before, area);
}

void moved_text_note_data(struct process *process, struct mapping area)
{
    const struct mapping *under = space_next(process_space(process), area.start);
    if (is_file(under) && overlap(under, &area))
        process->displaced = *under;
}

void moved_text_note_code(struct machine *machine, struct process *process, struct mapping file)
{
    if (!process->program)
        process->program = file.image;
    const struct mapping *before = file.offset ? space_find(process->code_areas, file.start - 1) : NULL;
    if (before && !process->has_jit_code)
        extend(machine, process, file, *before);
}
