/*
 * The memory in which runtimes generate code. Such an area is recorded anew, as a whole, whenever it grows or
 * its protection changes, and that must not cost it the names that it has.
 */
#include "image/living.h"
#include "image/perf_map.h"
#include "image/store.h"
#include "machine/state.h"

#include <sys/mman.h>

enum {
    RECORDED_MAP_HUGETLB = 0x40000 /* the same on every architecture that is supported */
};

enum memory_kind {
    MEMORY_FILE,
    MEMORY_ANONYMOUS,
    MEMORY_NAMED, /* anonymous too, but perf takes it for a file; and a program can be run from a memfd */
};

/* What a runtime maps twice where it has no memfd: a file from shm_open() or O_TMPFILE that has no name. */
static bool is_scratch_file(const char *path)
{
    const char *leaf = basename(path), *end = path + undeleted_length(path);
    return *end && (strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0 ||
                    (*leaf == '#' && leaf + 1 + strspn(leaf + 1, "0123456789") == end));
}

static enum memory_kind memory_kind(const struct mmap_record *mmap)
{
    static const struct {
        const char *prefix;
        enum memory_kind kind;
    } names[] = {
        {"//anon", MEMORY_ANONYMOUS},   {"/dev/zero", MEMORY_ANONYMOUS}, {"/anon_hugepage", MEMORY_ANONYMOUS},
        {"/SYSV", MEMORY_ANONYMOUS},    {"[stack", MEMORY_ANONYMOUS},    {"[heap]", MEMORY_ANONYMOUS},
        {"/memfd:", MEMORY_NAMED},      {"/dev/ashmem", MEMORY_NAMED},   {"[anon:", MEMORY_NAMED},
        {"[anon_shmem:", MEMORY_NAMED},
    };
    if (mmap->flags & RECORDED_MAP_HUGETLB)
        return MEMORY_ANONYMOUS;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strncmp(mmap->path, names[i].prefix, strlen(names[i].prefix)) == 0)
            return names[i].kind == MEMORY_NAMED && mmap->build_id.size ? MEMORY_FILE : names[i].kind;
    return !mmap->build_id.size && is_scratch_file(mmap->path) ? MEMORY_NAMED : MEMORY_FILE;
}

/* Declares NAME as each mapping of SPACE that overlaps the range of AREA. */
#define for_each_overlap(name, space, area)                                                                  \
    for (const struct mapping *(name) = space_next(space, (area).start);                                     \
         (name) && (name)->start < (area).end; (name) = space_next(space, (name)->end))

/* What lies of AREA between START and END, which may be nothing. */
static struct mapping clip(struct mapping area, uint64_t start, uint64_t end)
{
    start = MAX(start, area.start);
    return (struct mapping){start, MIN(end, area.end), mapping_position(&area, start), area.image};
}

/* The range of AREA as code that MAP names. */
static struct mapping named_by(struct mapping area, struct image *map)
{
    return (struct mapping){area.start, area.end, area.start, map};
}

static bool holds_jit_code(const struct process *process, struct mapping area)
{
    const struct space *space = process->has_jit_code ? process_space(process) : NULL;
    for_each_overlap (mapping, space, area)
        if (image_kind(mapping->image) == IMAGE_JIT)
            return true;
    return false;
}

static const struct space *map_around_jit_code(struct machine *machine, const struct space *space,
                                               struct mapping area)
{
    const struct space *old = area.start < area.end ? space : NULL;
    uint64_t from = area.start;
    for_each_overlap (mapping, old, area) {
        if (image_kind(mapping->image) == IMAGE_JIT) {
            space = machine_space_with(machine, space, clip(area, from, mapping->start));
            from = mapping->end;
        }
    }
    return machine_space_with(machine, space, clip(area, from, area.end));
}

/* Only the parts that change are gone through, as an area can hold a great many functions. */
static const struct space *map_changed_parts(struct machine *machine, const struct process *process,
                                             struct mapping area)
{
    const struct space *space = process_space(process);
    uint64_t from = area.start;
    for_each_overlap (known, process->code_areas, area) {
        if (known->image == area.image && mapping_position(known, 0) == mapping_position(&area, 0)) {
            space = map_around_jit_code(machine, space, clip(area, from, known->start));
            from = known->end;
        }
    }
    return map_around_jit_code(machine, space, clip(area, from, area.end));
}

static void map_code_area(struct machine *machine, struct process *process, struct mapping area)
{
    process_set_space(machine, process,
                      process->has_jit_code ? map_changed_parts(machine, process, area)
                                            : machine_space_with(machine, process_space(process), area));
    process->code_areas = machine_space_with(machine, process->code_areas, area);
}

/* True if AREA has names from another map than OWN, which a fork has brought along. */
static bool has_inherited_names(struct mapping area, const struct image *own)
{
    return area.image != own && image_kind(area.image) == IMAGE_PERF_MAP &&
           perf_map_lists(area.image, area.start, area.end);
}

/* Maps AREA in the process whose perf map is OWN. */
static void remap_code_area(struct machine *machine, struct process *process, struct mapping area,
                            struct image *own)
{
    const struct space *known_areas = process->code_areas;
    uint64_t from = area.start;
    for_each_overlap (known, known_areas, area) {
        struct mapping part = clip(*known, area.start, area.end);
        if (has_inherited_names(part, own)) {
            map_code_area(machine, process, clip(area, from, part.start));
            map_code_area(machine, process, named_by(part, perf_map_after_fork(own, part.image)));
            from = part.end;
        }
    }
    map_code_area(machine, process, clip(area, from, area.end));
}

/* The image of the memory that MMAP maps, unless a perf map names code in it. */
static struct mapping unnamed(struct image_store *store, const struct mmap_record *mmap, struct mapping area)
{
    bool anonymous = memory_kind(mmap) == MEMORY_ANONYMOUS;
    area.image = anonymous || *mmap->path == '[' ? image_store_anonymous(store, mmap->path)
                                                 : image_store_program(store, mmap);
    area.offset = anonymous ? mmap->start : mmap->offset;
    return area;
}

bool generated_apply_mmap(struct machine *machine, const struct thread_version *thread,
                          const struct mmap_record *mmap)
{
    struct process *process = thread->process;
    struct mapping area = {mmap->start, mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start)};
    enum memory_kind kind = memory_kind(mmap);
    if (kind != MEMORY_FILE && mmap->protection & PROT_EXEC) {
        struct image *own = image_store_perf_map(machine->images, thread->pid);
        if (!holds_jit_code(process, area) && moved_text_apply(machine, process, area, own))
            return true;
        bool named = kind == MEMORY_ANONYMOUS || perf_map_lists(own, area.start, area.end);
        remap_code_area(machine, process, named ? named_by(area, own) : unnamed(machine->images, mmap, area),
                        own);
        return true;
    }
    /* A runtime makes its code writable for a moment to change it. */
    if (kind != MEMORY_FILE && holds_jit_code(process, area))
        return true;
    process->code_areas = space_unmap(&machine->spaces, process->code_areas, area.start, area.end);
    if (kind == MEMORY_FILE)
        return false;
    moved_text_note_data(process, area);
    process_set_space(
        machine, process,
        machine_space_with(machine, process_space(process), unnamed(machine->images, mmap, area)));
    return true;
}

void generated_fork(struct machine *machine, const struct process *parent, const struct thread_version *child)
{
    struct process *process = child->process;
    process->jit_file = parent->jit_file;
    process->has_jit_code = parent->has_jit_code;
    process->code_areas = parent->code_areas;
    process->program = parent->program;
    struct image *own = parent->code_areas ? image_store_perf_map(machine->images, child->pid) : NULL;
    const struct mapping everywhere = {.end = UINT64_MAX};
    /* Most children have no map, and then one look for it is enough. */
    if (!own || !perf_map_lists(own, everywhere.start, everywhere.end))
        return;
    for_each_overlap (area, parent->code_areas, everywhere) {
        if (!perf_map_lists(own, area->start, area->end))
            continue;
        struct image *map = has_inherited_names(*area, own) ? perf_map_after_fork(own, area->image) : own;
        map_code_area(machine, process, named_by(*area, map));
    }
}

void generated_exec(struct process *process)
{
    process->code_areas = NULL;
    process->has_jit_code = false;
    process->program = NULL;
    process->displaced = (struct mapping){0};
}
