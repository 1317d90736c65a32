#include "perfdata/copies.h"

const struct record *record_copy(struct arena *arena, const struct record *record)
{
    struct record *copy = arena_copy(arena, record, sizeof(*record));
    if (record->transient)
        copy->bytes.data = arena_copy(arena, record->bytes.data, record->bytes.size);
    return copy;
}

static const void *copy_if_any(struct arena *arena, const void *data, size_t size)
{
    return data ? arena_copy(arena, data, size) : NULL;
}

static void copy_registers(struct arena *arena, struct sample_registers *registers)
{
    size_t count = (size_t)__builtin_popcountll(registers->mask);
    registers->values = copy_if_any(arena, registers->values, count * sizeof(*registers->values));
}

struct sample *sample_copy(struct arena *arena, const struct sample *sample)
{
    struct sample *copy = arena_copy(arena, sample, sizeof(*sample));
    copy->callchain =
        copy_if_any(arena, sample->callchain, sample->callchain_count * sizeof(*sample->callchain));
    copy->branches = copy_if_any(arena, sample->branches, sample->branch_count * sizeof(*sample->branches));
    copy->raw.data = copy_if_any(arena, sample->raw.data, sample->raw.size);
    copy_registers(arena, &copy->user_registers);
    copy_registers(arena, &copy->interrupt_registers);
    return copy;
}
