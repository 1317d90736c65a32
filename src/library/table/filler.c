#include "library/table/filler.h"

enum {
    /* So many values are written at once, as most blocks have no more, and their lengths cannot be predicted.
     */
    STRIDE = 8,
    /* Beyond this, what is remembered for each process is forgotten. */
    MOST_VALUES_OF_PROCESSES = 1 << 20,
};

static const struct {
    const char *format;
    uint8_t width;
} types[] = {
    [COLUMN_INT32] = {"i", 4},   [COLUMN_INT64] = {"l", 8}, [COLUMN_UINT64] = {"L", 8},
    [COLUMN_BOOLEAN] = {"b", 1}, [COLUMN_NAME] = {"i", 4},  [COLUMN_BYTE] = {"z", 1},
};

static void forget_values(struct column_filler *filler)
{
    names_free(&filler->names);
    vec_free(&filler->blocks);
    hashmap_free(&filler->steps);
    vec_free(&filler->values);
    filler->steps = (struct hashmap){0};
}

void filler_free(struct column_filler *filler)
{
    forget_values(filler);
    text_free(&filler->data);
    vec_free(&filler->offsets);
    vec_free(&filler->list);
}

static bool is_list(const struct column_spec *spec)
{
    return spec->list && spec->type != COLUMN_BYTE;
}

void describe_column(const struct column_spec *spec, struct ArrowSchema *schema)
{
    if (is_list(spec)) {
        arrow_schema_init(schema, "+l", spec->name, 1);
        schema = schema->children[0];
    }
    arrow_schema_init(schema, types[spec->type].format, is_list(spec) ? "item" : spec->name, 0);
    if (spec->type == COLUMN_NAME)
        arrow_schema_init(schema->dictionary = xmalloc(sizeof(*schema)), "u", "", 0);
}

static struct table_cell cell_of(struct column_filler *filler, const struct table_row *row)
{
    if (filler->spec->is_target)
        return (struct table_cell){filler->tools, &filler->names, row, row->target_step, 0, row->target};
    return (struct table_cell){filler->tools, &filler->names, row, row->step, row->first, row->ip};
}

static void next_instruction(struct table_cell *cell)
{
    if (cell->step)
        cell->address += block_lengths(step_block(cell->step))[cell->index++];
}

static NOINLINE void learn_block(struct column_filler *filler, const struct table_row *row, step_t step,
                                 struct block_values *known)
{
    column_list *values = &filler->values;
    struct table_cell cell = {filler->tools, &filler->names, row, step, 0, step_address(step)};
    size_t first = values->count;
    bool is_uniform = true;
    for (; cell.index < step_block(step)->count; next_instruction(&cell)) {
        uint64_t value = filler->spec->value(&cell);
        vec_push(values, value);
        is_uniform &= value == values->items[first];
    }
    is_uniform &= filler->spec->scope != OF_ADDRESS;
    *known = (struct block_values){is_uniform ? values->items[first] : first, true, is_uniform};
    values->count = is_uniform ? first : values->count;
    vec_reserve(values, STRIDE);
    memset(values->items + values->count, 0, STRIDE * sizeof(*values->items));
}

static NOINLINE size_t number_step(struct column_filler *filler, step_t step)
{
    uintptr_t number = (uintptr_t)hashmap_get(&filler->steps, step_plain(step));
    if (!number)
        hashmap_put(&filler->steps, step_plain(step), (void *)(number = filler->steps.count + 1));
    return number;
}

static ALWAYS_INLINE const struct block_values *
values_of(struct column_filler *filler, const struct table_row *row, step_t step, enum column_scope scope)
{
    size_t index = scope == OF_PROCESS ? number_step(filler, step) : step_block_id(step);
    vec_reach(&filler->blocks, index);
    struct block_values *known = &filler->blocks.items[index];
    if (UNLIKELY(!known->is_known))
        learn_block(filler, row, step, known);
    return known;
}

static ALWAYS_INLINE uint64_t stored_form(struct column_filler *filler, enum column_type type, uint64_t value)
{
    return type == COLUMN_NAME && value != NO_VALUE ? names_use(&filler->names, value) : value;
}

static ALWAYS_INLINE void store(void *data, size_t width, size_t index, uint64_t value)
{
    if (width == sizeof(uint64_t))
        ((uint64_t *)data)[index] = value;
    else if (width == sizeof(uint32_t))
        ((uint32_t *)data)[index] = (uint32_t)value;
    else
        ((uint8_t *)data)[index] = (uint8_t)value;
}

static ALWAYS_INLINE void store_alike(void *data, size_t width, size_t count, uint64_t value)
{
    size_t done = 0;
    do {
        for (size_t i = 0; i < STRIDE; i++)
            store(data, width, done + i, value);
        __asm__ volatile("");
    } while ((done += STRIDE) < count);
}

static ALWAYS_INLINE void store_each(void *restrict data, size_t width, size_t count,
                                     const uint64_t *restrict values, uint64_t base)
{
    size_t done = 0;
    do {
        for (size_t i = 0; i < STRIDE; i++)
            store(data, width, done + i, base + values[done + i]);
        __asm__ volatile("");
    } while ((done += STRIDE) < count);
}

static NOINLINE uint64_t value_of_row(struct column_filler *filler, const struct table_row *row)
{
    const struct table_cell cell = cell_of(filler, row);
    return filler->spec->value(&cell);
}

static ALWAYS_INLINE uint64_t field_of(const struct table_row *row, size_t offset, size_t width)
{
    const void *field = (const char *)row + offset;
    return width == sizeof(uint64_t) ? *(const uint64_t *)field : *(const uint32_t *)field;
}

/* With SINGLE, each of ROWS stands for one. */
static ALWAYS_INLINE void add_values(struct column_filler *filler, enum column_type type, bool single,
                                     const struct table_row *rows, size_t count, char *next)
{
    const size_t width = types[type].width, offset = filler->spec->offset;
    const enum column_scope scope = filler->spec->scope;
    const bool is_target = filler->spec->is_target;
    uint64_t value = 0;
    for (const struct table_row *row = rows; row < rows + count; next += row->count * width, row++) {
        step_t step = is_target ? row->target_step : row->step;
        if (scope == OF_FIELD) {
            value = field_of(row, offset, width);
        } else if (scope < OF_CODE || !step) {
            if (scope != OF_TASK || row == rows || row->task != row[-1].task)
                value = stored_form(filler, type, value_of_row(filler, row));
        } else {
            const struct block_values *known = values_of(filler, row, step, scope);
            const size_t first = is_target ? 0 : row->first;
            const uint64_t *values =
                known->is_uniform ? &known->value : filler->values.items + known->value + first;
            if (!known->is_uniform && type != COLUMN_NAME && (!single || scope == OF_ADDRESS)) {
                store_each(next, width, row->count, values, scope == OF_ADDRESS ? row->ip : 0);
                continue;
            }
            if (UNLIKELY(!known->is_uniform && !single)) {
                for (size_t i = 0; i < row->count; i++)
                    store(next, width, i, stored_form(filler, type, values[i]));
                continue;
            }
            value = stored_form(filler, type, *values);
        }
        if (single)
            store(next, width, 0, value);
        else
            store_alike(next, width, row->count, value);
    }
}

static ALWAYS_INLINE void add_typed(struct column_filler *filler, bool single, const struct table_row *rows,
                                    size_t count, char *next)
{
    const size_t width = types[filler->spec->type].width;
    if (filler->spec->type == COLUMN_NAME)
        add_values(filler, COLUMN_NAME, single, rows, count, next);
    else if (width == sizeof(uint64_t))
        add_values(filler, COLUMN_INT64, single, rows, count, next);
    else if (width == sizeof(uint32_t))
        add_values(filler, COLUMN_INT32, single, rows, count, next);
    else
        add_values(filler, COLUMN_BOOLEAN, single, rows, count, next);
}

static void add_lists(struct column_filler *filler, const struct table_row *row)
{
    const size_t width = types[filler->spec->type].width;
    struct table_cell cell = cell_of(filler, row);
    for (size_t done = 0; done < row->count; done++, next_instruction(&cell)) {
        filler->list.count = 0;
        filler->spec->list(&cell, &filler->list);
        char *next = text_reserve(&filler->data, filler->list.count * width);
        for (size_t i = 0; i < filler->list.count; i++)
            store(next, width, i, stored_form(filler, filler->spec->type, filler->list.items[i]));
        filler->data.size += filler->list.count * width;
        vec_push(&filler->offsets, (int32_t)filler->length);
        filler->length += filler->list.count;
    }
}

void filler_add(struct column_filler *filler, const struct table_row *rows, size_t count, size_t total,
                size_t usual)
{
    if (filler->spec->list) {
        for (size_t i = 0; i < count; i++)
            add_lists(filler, &rows[i]);
        return;
    }
    const size_t width = types[filler->spec->type].width;
    char *next = text_reserve(&filler->data, (MAX(total, filler->length ? 0 : usual) + STRIDE) * width);
    if (total == count)
        add_typed(filler, true, rows, count, next);
    else
        add_typed(filler, false, rows, count, next);
    filler->data.size += total * width;
    filler->length += total;
}

static ALWAYS_INLINE bool is_null(const void *data, size_t width, size_t index)
{
    return width == sizeof(uint64_t) ? ((const uint64_t *)data)[index] == UINT64_MAX
                                     : ((const uint32_t *)data)[index] == UINT32_MAX;
}

/* Gives ARRAY its bits of validity, if it has nulls. Those become zeros, which readers may take for indexes.
 */
static ALWAYS_INLINE void mark_nulls(struct ArrowArray *array, void *data, size_t width)
{
    size_t length = (size_t)array->length;
    uint32_t nulls = 0;
    for (size_t i = 0; i < length; i++)
        nulls += is_null(data, width, i);
    if (!nulls)
        return;
    uint8_t *bits = xmalloc(length / 8 + 1);
    memset(bits, UINT8_MAX, length / 8 + 1);
    for (size_t i = 0; i < length; i++) {
        if (is_null(data, width, i)) {
            bits[i / 8] &= (uint8_t) ~(1U << i % 8);
            store(data, width, i, 0);
        }
    }
    array->buffers[0] = bits;
    array->null_count = nulls;
}

static void pack_bits(uint8_t *data, size_t length)
{
    for (size_t start = 0; start < length; start += 8) {
        unsigned byte = 0;
        for (size_t i = start; i < MIN(start + 8, length); i++)
            byte |= (unsigned)data[i] << i % 8;
        data[start / 8] = (uint8_t)byte;
    }
}

static void take_values(struct column_filler *filler, struct ArrowArray *array, void *data)
{
    const struct column_spec *spec = filler->spec;
    arrow_array_init(array, filler->length, 2, 0);
    array->buffers[1] = data;
    if (spec->is_nullable && types[spec->type].width == sizeof(uint64_t))
        mark_nulls(array, data, sizeof(uint64_t));
    else if (spec->is_nullable)
        mark_nulls(array, data, sizeof(uint32_t));
    if (spec->type == COLUMN_BOOLEAN)
        pack_bits(data, filler->length);
    if (spec->type == COLUMN_NAME)
        names_take_dictionary(&filler->names, array->dictionary = xmalloc(sizeof(*array)));
}

void filler_take(struct column_filler *filler, struct ArrowArray *array)
{
    const struct column_spec *spec = filler->spec;
    void *data = text_take(&filler->data);
    if (spec->list) {
        arrow_array_init(array, filler->offsets.count, is_list(spec) ? 2 : 3, is_list(spec));
        vec_push(&filler->offsets, (int32_t)filler->length);
        array->buffers[1] = filler->offsets.items;
        memset(&filler->offsets, 0, sizeof(filler->offsets));
    }
    if (spec->type == COLUMN_BYTE)
        array->buffers[2] = data;
    else
        take_values(filler, spec->list ? array->children[0] : array, data);
    filler->length = 0;
    if (spec->scope == OF_PROCESS &&
        MAX(filler->values.count, filler->names.all.count) > MOST_VALUES_OF_PROCESSES)
        forget_values(filler);
}
