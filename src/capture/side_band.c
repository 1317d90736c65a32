#ifdef __x86_64__
#include "capture/side_band.h"

#include "capture/build_ids.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    TOLD_BYTES = SAVED_PAGE_SIZE + SAVED_OVERHANG,
    /* What is saved with an instruction, as it is likely to run next. */
    LONGEST_CHANGE = 1024,
    LONGEST_UNCHANGED = 32,
};

struct told_page {
    bool is_mapped;  /* else all but `was_saved` is yet to be filled in */
    bool was_saved;  /* at any time, even in an earlier mapping */
    bool is_saved;   /* some of it, in the recording */
    bool is_trusted; /* it has no file to compare with, but cannot change */
    uint8_t bytes[TOLD_BYTES];
    bool is_known[TOLD_BYTES];
};

void side_band_add(struct tracee *tracee, struct side_event event)
{
    event.thread = tracee->thread;
    recorder_event(tracee->tools->recorder, event);
}

static void make_known(struct tracee *tracee)
{
    tracee->thread = xmalloc(sizeof(*tracee->thread));
    *tracee->thread =
        (struct traced_thread){tracee->pid, tracee->tid, tracee->parent_pid, tracee->parent_tid};
}

static void tell_name(struct tracee *tracee, bool exec)
{
    char name[PROC_NAME_SIZE];
    proc_thread_name(tracee->tid, name);
    if (!exec && strcmp(name, tracee->told_name) == 0)
        return;
    memcpy(tracee->told_name, name, sizeof(name));
    struct side_event event = {exec ? SIDE_EXEC : SIDE_NAME};
    text_add_string(&event.data, name);
    side_band_add(tracee, event);
}

void side_band_name(struct tracee *tracee)
{
    tell_name(tracee, false);
}

static void forget_pages(struct tracee_memory *memory, const struct writer_mapping *mapping)
{
    map_for_each (slot, &memory->told_pages) {
        struct told_page *page = slot->value;
        if (slot->key - mapping->start < mapping->size)
            page->is_mapped = false;
    }
}

void side_band_maps(struct tracee *tracee)
{
    struct tracee_memory *memory = tracee->memory;
    tracee_memory_read_maps(memory, tracee->tid);
    memory->maps_are_stale = false;
    vec_for_each (mapping, &memory->maps.code.list) {
        if (code_maps_cover(&memory->told_maps, mapping))
            continue;
        struct side_event event = {SIDE_MAPPING, .mapping = *mapping};
        text_add_string(&event.data, mapping->path);
        side_band_add(tracee, event);
        forget_pages(memory, mapping);
        if (mapping->inode)
            tracee_memory_forget(memory); /* so that its code is compared with the file again */
        memory->has_new_code = true;
    }
    code_maps_free(&memory->told_maps);
    memory->told_maps = code_maps_copy(&memory->maps.code);
}

void side_band_introduce(struct tracee *tracee)
{
    struct tracee_memory *memory = tracee->memory;
    if (!tracee->thread)
        make_known(tracee);
    bool is_new_program = memory->told_pid != tracee->pid;
    if (is_new_program)
        code_maps_free(&memory->told_maps);
    memory->told_pid = tracee->pid;
    tell_name(tracee, is_new_program);
    side_band_maps(tracee);
}

void side_band_fork(struct tracee *parent, struct tracee *child)
{
    make_known(child);
    memcpy(child->told_name, parent->told_name, sizeof(child->told_name));
    side_band_add(parent, (struct side_event){SIDE_FORK, .child = child->thread});
    struct tracee_memory *memory = child->memory;
    if (memory == parent->memory)
        return;
    memory->told_pid = child->pid;
    memory->told_maps = code_maps_copy(&parent->memory->told_maps);
    /* The child has the parent's saved pages too, in the place of what its files hold. */
    map_for_each (slot, &parent->memory->told_pages) {
        const struct told_page *page = slot->value;
        if (page->is_mapped && page->is_saved)
            hashmap_put(&memory->told_pages, slot->key,
                        memcpy(xmalloc(sizeof(struct told_page)),
                               &(struct told_page){.is_mapped = true, .is_saved = true},
                               sizeof(struct told_page)));
    }
}

static struct told_page *told_page(struct tracee *tracee, uint64_t address)
{
    struct tracee_memory *memory = tracee->memory;
    struct told_page *page = hashmap_get(&memory->told_pages, address);
    if (page && page->is_mapped)
        return page;
    if (!page)
        hashmap_put(&memory->told_pages, address, page = xcalloc(1, sizeof(*page)));
    *page = (struct told_page){.is_mapped = true, .was_saved = page->was_saved};
    const struct writer_mapping *mapping = code_maps_find(&memory->maps.code, address, 1);
    page->is_trusted = strcmp(mapping->path, "[vdso]") == 0;
    /* The file of a shared mapping changes along with it. */
    int fd = mapping->flags == MAP_PRIVATE ? open_recorded_file(tracee->tid, mapping) : -1;
    if (fd >= 0) {
        ssize_t size =
            pread(fd, page->bytes, TOLD_BYTES, (off_t)(mapping->offset + address - mapping->start));
        memset(page->is_known, true, (size_t)MAX(size, 0));
        close(fd);
    }
    return page;
}

/* Where the changes end that go on from END, in a page that now holds PRESENT. */
static size_t end_of_change(const struct told_page *page, const uint8_t *present, size_t size, size_t end)
{
    size_t limit = MIN(size, end + LONGEST_CHANGE);
    for (size_t i = end; i < limit && i < end + LONGEST_UNCHANGED; i++)
        if (present[i] != (page->is_known[i] ? page->bytes[i] : 0))
            end = i + 1;
    return end;
}

/* Saves the page at ADDRESS; or, if that has been done before, what has changed around the bytes START to
 * END. */
static void save_code(struct tracee *tracee, uint64_t address, struct told_page *page, size_t start,
                      size_t end)
{
    uint8_t present[TOLD_BYTES] = {0};
    page_cache_flush(tracee->tools->emulator.pages);
    size_t size = tracee_memory_read(tracee->memory, tracee->tid, address, present, TOLD_BYTES);
    start = page->was_saved ? start : 0;
    end = page->was_saved ? end_of_change(page, present, size, end) : TOLD_BYTES;
    memcpy(page->bytes + start, present + start, end - start);
    memset(page->is_known + start, true, end - start);
    page->is_saved = page->was_saved = true;

    /* A reader takes a whole instruction from the record in which it starts. */
    start -= MIN(start, (size_t)SAVED_OVERHANG);
    end = MIN(end + SAVED_OVERHANG, (size_t)TOLD_BYTES);
    struct side_event event = {SIDE_CODE,
                               .mapping = {.start = address + start, .size = saved_code_extent(end - start)}};
    text_add(&event.data, page->bytes + start, end - start);
    side_band_add(tracee, event);
}

bool side_band_code(struct tracee *tracee, const struct code_site *site)
{
    size_t offset = site->address % PAGE_BYTES, length = site->insn.length;
    struct told_page *page = told_page(tracee, site->address - offset);
    if (!page->is_trusted && (memchr(page->is_known + offset, false, length) ||
                              memcmp(page->bytes + offset, site->operation->bytes, length) != 0))
        save_code(tracee, site->address - offset, page, offset, offset + length);
    return page->is_saved;
}

void side_band_death(struct tracee *tracee, const struct given_signal *signal)
{
    if (!tracee->thread)
        side_band_introduce(tracee);
    struct side_event event = {SIDE_FATAL_SIGNAL, .signal = signal->signal};
    const struct insn *insn = &signal->insn;
    bool is_traced = insn->length && recorder_room(tracee->tools->recorder);
    event.signal.is_traced = is_traced;
    side_band_add(tracee, event);
    if (!is_traced)
        return;
    struct executed_insn step = {signal->signal.ip, .sp = tracee->registers.rsp, .insn = *insn};
    step.next = insn->kind == INSN_OTHER || insn->conditional ? step_end(&step)
                : insn->indirect                              ? 0
                                                              : insn->target;
    recorder_step(tracee->tools->recorder, tracee->thread, &step);
}
#endif
