/* From an address to its mapping, symbol and code. */
#include "image/store.h"
#include "machine/space.h"

const struct mapping *task_mapping(const struct task *task, uint8_t cpumode, uint64_t address)
{
    if (cpumode == PERF_RECORD_MISC_USER)
        return space_find(task->user, address);
    const struct mapping *mapping =
        cpumode == PERF_RECORD_MISC_KERNEL ? space_find(task->kernel, address) : NULL;
    if (mapping && UNLIKELY(full_mapping(mapping)->tentative) &&
        !image_kernel_covers(mapping->image, address))
        return NULL;
    return mapping;
}

static const struct symbol *with_offset(const struct symbol *symbol, uint64_t position, uint64_t *offset)
{
    if (symbol && offset)
        *offset = position - symbol->start;
    return symbol;
}

const struct symbol *mapping_symbol(const struct mapping *mapping, uint64_t address, uint64_t *offset)
{
    uint64_t position = mapping_position(mapping, address);
    return with_offset(image_symbol_at(mapping->image, position), position, offset);
}

const struct symbol *mapping_function(const struct mapping *mapping, uint64_t address, uint64_t *offset)
{
    uint64_t position = mapping_position(mapping, address);
    return with_offset(image_function_at(mapping->image, position), position, offset);
}

const char *mapping_name(const struct mapping *mapping)
{
    return image_name(mapping->image);
}

uint64_t mapping_dso_offset(const struct mapping *mapping, uint64_t address)
{
    return image_dso_offset(mapping->image, mapping_position(mapping, address));
}

/* Lays PATCH over the AVAILABLE bytes in BUFFER. It can add to them: a trampoline has no other code. */
static size_t apply_patch(const struct patch *patch, uint64_t address, uint8_t *buffer, size_t available,
                          size_t size)
{
    size_t skipped = (size_t)(address - patch->address), count = 0;
    for (; count < size && skipped + count < PATCH_SIZE; count++) {
        if (patch->changed[skipped + count])
            buffer[count] = patch->bytes[skipped + count];
        else if (count >= available)
            break;
    }
    return count;
}

size_t mapping_read(const struct mapping *mapping, uint64_t address, uint8_t *buffer, size_t size)
{
    const struct full_mapping *full = full_mapping(mapping);
    if (address < mapping->start || address >= mapping->end)
        return 0;
    bool x86 = full->isa == ISA_X86_64 || full->isa == ISA_X86_32;
    if (size > mapping->end - address)
        size = MIN(size, (size_t)(mapping->end - address) + (x86 ? INSN_MAX_LENGTH - 1 : 0));

    uint64_t position = mapping_position(mapping, address);
    struct bytes code = image_peek_code(mapping->image, position, size);
    size_t count = MIN(code.size, size);
    if (count)
        memcpy(buffer, code.data, count);
    if (full->patch)
        count = apply_patch(full->patch, address, buffer, count, size);
    if (!count && size)
        image_warn_of_missing_code(mapping->image);
    return count;
}

enum isa mapping_isa(const struct mapping *mapping, uint64_t address)
{
    enum isa isa = image_isa(mapping->image, mapping_position(mapping, address));
    return isa != ISA_UNKNOWN ? isa : full_mapping(mapping)->isa;
}
