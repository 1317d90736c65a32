/* The kernel's address space: the kernel itself, modules, generated code, and changes to the code. */
#include "base/search.h"
#include "image/store.h"
#include "machine/state.h"

void kernel_note_change(struct machine *machine, uint64_t start, uint64_t end)
{
    if (machine->is_running && start < end)
        vec_push(&machine->kernel_changes, (struct kernel_change){start, end});
}

static int compare_changes(const void *a, const void *b)
{
    const struct kernel_change *first = a, *second = b;
    return COMPARE(first->start, second->start);
}

void kernel_finish(struct machine *machine)
{
    vec_sort(&machine->kernel_changes, compare_changes);
    struct kernel_change *joined = machine->kernel_changes.items;
    size_t count = 0;
    vec_for_each (change, &machine->kernel_changes) {
        if (count && change->start <= joined[count - 1].end)
            joined[count - 1].end = MAX(joined[count - 1].end, change->end);
        else
            joined[count++] = *change;
    }
    machine->kernel_changes.count = count;
}

bool machine_kernel_is_stable(const struct machine *machine, uint64_t start, uint64_t end)
{
    const struct kernel_change *changes = machine->kernel_changes.items;
    size_t next = partition_point(i, machine->kernel_changes.count, changes[i].end <= start);
    return next == machine->kernel_changes.count || changes[next].start >= end;
}

static void map(struct machine *machine, const struct full_mapping *mapping)
{
    kernel_note_change(machine, mapping->mapping.start, mapping->mapping.end);
    process_set_space(machine, &machine->kernel,
                      space_map(&machine->spaces, process_space(&machine->kernel), mapping));
}

/* Gives a range to the kernel's image. */
static void map_kernel(struct machine *machine, uint64_t start, uint64_t end, bool tentative)
{
    map(machine, &(struct full_mapping){.mapping = {start, end, start, machine->kernel_image, true},
                                        .isa = (uint8_t)machine->isa,
                                        .tentative = tentative});
}

/* Only 32-bit machines and s390 have the kernel in the lower half. */
static void lower_kernel_start(struct machine *machine, uint64_t start)
{
    if (start && start < machine->kernel_start)
        machine->kernel_start = start;
}

/*
 * The recorded range is only that of the main text, and in old recordings it may take in the modules. So the
 * kernel gets it where nothing else lies, and all other free addresses in case its symbols reach them.
 */
static void apply_kernel(struct machine *machine, const struct mmap_record *mmap)
{
    const struct space *old = process_space(&machine->kernel);
    machine->kernel_image = image_store_kernel(machine->images, mmap);
    uint64_t end = mmap->start || mmap->length ? mmap->start + MIN(mmap->length, ~mmap->start) : UINT64_MAX;
    map_kernel(machine, 0, UINT64_MAX, true);
    map_kernel(machine, mmap->start, end, false);
    for (const struct mapping *other = space_next(old, 0); other; other = space_next(old, other->end))
        if (image_kind(other->image) != IMAGE_KERNEL)
            map(machine, full_mapping(other));
    lower_kernel_start(machine, mmap->start);
}

void kernel_apply_mmap(struct machine *machine, const struct mmap_record *mmap)
{
    if (strncmp(mmap->path, "[kernel.kallsyms", 16) == 0) {
        apply_kernel(machine, mmap);
    } else if (*mmap->path == '/' || *mmap->path == '[') {
        process_map(machine, &machine->kernel, image_store_module(machine->images, mmap), mmap->start,
                    mmap->length, 0);
        lower_kernel_start(machine, mmap->start);
    } else if (machine->kernel_image && strcmp(mmap->path, "__entry_SYSCALL_64_trampoline") == 0) {
        /* Linux 4.15 to 4.19 maps a page of its text once more for each CPU. The offset is its own address.
         */
        process_map(machine, &machine->kernel, machine->kernel_image, mmap->start, mmap->length,
                    mmap->offset);
    }
}

static void remove_ksymbol(struct machine *machine, uint64_t address)
{
    const struct space *space = process_space(&machine->kernel);
    const struct mapping *first = space_find(space, address), *part;
    if (!first || image_kind(first->image) != IMAGE_KSYMBOL)
        return;
    uint64_t end = first->end;
    while ((part = space_find(space, end)) && part->image == first->image)
        end = part->end;
    kernel_note_change(machine, first->start, end);
    if (machine->kernel_image)
        map_kernel(machine, first->start, end, true);
    else
        process_set_space(machine, &machine->kernel, space_unmap(&machine->spaces, space, first->start, end));
}

void kernel_apply_ksymbol(struct machine *machine, const struct ksymbol_record *ksymbol)
{
    if (ksymbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        remove_ksymbol(machine, ksymbol->address);
    else
        process_map(machine, &machine->kernel, image_store_ksymbol(machine->images, ksymbol),
                    ksymbol->address, ksymbol->length, ksymbol->address);
}

/* Gives the stretch of OLD around ADDRESS a mapping with POKE's bytes in it. Returns where that ends. */
static uint64_t patch_stretch(struct machine *machine, const struct mapping *old, uint64_t address,
                              const struct text_poke_record *poke)
{
    uint64_t base = address - address % PATCH_SPAN;
    struct full_mapping part =
        mapping_part(old, MAX(base, old->start), base + MIN(PATCH_SPAN, old->end - base));
    struct patch *patch = part.patch ? arena_copy(&machine->arena, part.patch, sizeof(*patch))
                                     : arena_zalloc(&machine->arena, sizeof(*patch));
    patch->address = base;
    for (size_t i = 0; i < PATCH_SIZE; i++) {
        uint64_t index = base + i - poke->address;
        if (index < poke->new_code.size) {
            patch->bytes[i] = poke->new_code.data[index];
            patch->changed[i] = true;
        }
    }
    part.patch = patch;
    map(machine, &part);
    return part.mapping.end;
}

void kernel_apply_text_poke(struct machine *machine, const struct text_poke_record *poke)
{
    if (!poke->new_code.size || poke->address > UINT64_MAX - poke->new_code.size)
        return;
    /* An instruction that starts a little earlier may reach into the new bytes. */
    uint64_t address = poke->address - MIN(poke->address, INSN_MAX_LENGTH - 1);
    uint64_t end = poke->address + poke->new_code.size;
    const struct mapping *old;
    while (address < end && (old = space_next(process_space(&machine->kernel), address)) && old->start < end)
        address = patch_stretch(machine, old, MAX(address, old->start), poke);
}
