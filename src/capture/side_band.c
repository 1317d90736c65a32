#ifdef __x86_64__
#include "capture/side_band.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    TOLD_BYTES = PAGE_BYTES + INSN_MAX_LENGTH - 1 /* a page's last instruction may end in the next */
};

struct told_page {
    bool is_known;
    bool is_saved;   /* in the recording */
    bool is_trusted; /* it has no file to compare with, but cannot change */
    uint8_t bytes[TOLD_BYTES];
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
    VEC(uint64_t) addresses = {0};
    map_for_each (slot, &memory->told_pages)
        if (slot->key - mapping->start < mapping->size)
            vec_push(&addresses, slot->key);
    vec_for_each (address, &addresses) {
        free(hashmap_get(&memory->told_pages, *address));
        hashmap_remove(&memory->told_pages, *address);
    }
    vec_free(&addresses);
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
    map_for_each (slot, &parent->memory->told_pages)
        if (((const struct told_page *)slot->value)->is_saved)
            hashmap_put(&memory->told_pages, slot->key,
                        memcpy(xmalloc(sizeof(struct told_page)), &(struct told_page){.is_saved = true},
                               sizeof(struct told_page)));
}

static struct told_page *told_page(struct tracee *tracee, uint64_t address)
{
    struct tracee_memory *memory = tracee->memory;
    struct told_page *page = hashmap_get(&memory->told_pages, address);
    if (page)
        return page;
    hashmap_put(&memory->told_pages, address, page = xcalloc(1, sizeof(*page)));
    const struct writer_mapping *mapping = code_maps_find(&memory->maps.code, address, 1);
    page->is_trusted = strcmp(mapping->path, "[vdso]") == 0;
    /* The file of a shared mapping changes along with it. */
    int fd = mapping->flags == MAP_PRIVATE ? proc_open_mapped_file(tracee->tid, mapping) : -1;
    if (fd >= 0) {
        page->is_known =
            pread(fd, page->bytes, TOLD_BYTES, (off_t)(mapping->offset + address - mapping->start)) > 0;
        close(fd);
    }
    return page;
}

static void save_page(struct tracee *tracee, uint64_t address, struct told_page *page)
{
    page_cache_flush(tracee->tools->emulator.pages);
    page->is_saved = page->is_known = true;
    struct side_event event = {SIDE_CODE, .mapping.start = address};
    text_add(&event.data, page->bytes,
             tracee_memory_read(tracee->memory, tracee->tid, address, page->bytes, TOLD_BYTES));
    side_band_add(tracee, event);
}

bool side_band_code(struct tracee *tracee, const struct code_site *site)
{
    size_t offset = site->address % PAGE_BYTES;
    struct told_page *page = told_page(tracee, site->address - offset);
    if (!page->is_trusted &&
        (!page->is_known || memcmp(page->bytes + offset, site->operation->bytes, site->insn.length) != 0))
        save_page(tracee, site->address - offset, page);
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
