#include "debuginfo/outline.h"

#include "base/search.h"
#include "debuginfo/tables.h"

struct outliner {
    struct debuginfo *info;
    struct hashmap other_lines; /* struct line_table by the address of its unit */
    struct unit_outline unit;
};

/* After link-time optimisation or dwz, a function may be defined in another unit, or in another file. */
static const struct line_table *other_lines(struct outliner *outliner, struct dwarf_cu *cu)
{
    struct line_table *table = hashmap_get(&outliner->other_lines, (uintptr_t)cu);
    if (table)
        return table;
    hashmap_put(&outliner->other_lines, (uintptr_t)cu, table = xcalloc(1, sizeof(*table)));
    struct die root;
    if (cu_read_root(cu, &root))
        line_table_read(table, cu, &root, &outliner->info->strings);
    vec_free(&table->rows);
    return table;
}

static void add_function(struct outliner *outliner, const struct line_table *lines,
                         const struct function_table *table, struct dwarf_function *function)
{
    struct debuginfo *info = outliner->info;
    pthread_mutex_lock(&info->lock);
    struct function_origin origin = function_origin(table, function);
    const struct line_table *files =
        !origin.cu || origin.cu == table->cu ? lines : other_lines(outliner, origin.cu);
    pthread_mutex_unlock(&info->lock);
    vec_push(&outliner->unit.functions,
             (struct outline_function){
                 .name = frame_name(info, table, function, false),
                 .definition = {line_table_path(files, origin.file), origin.cu ? origin.line : 0},
                 .call = {line_table_path(lines, function->call_file), function->call_line},
                 .caller = function->caller,
                 .entry = origin.entry_address,
             });
}

/* Adds the code of ROW, cut where its function changes. */
static void add_spans(struct unit_outline *unit, const struct line_table *lines, const struct line_row *row,
                      const struct address_ranges *functions)
{
    const struct address_range *ranges = functions->list.items;
    size_t next = partition_point(i, functions->list.count, ranges[i].end <= row->address);
    struct outline_span span = {.end = row->address,
                                .source = {line_table_path(lines, row->file), row->line}};
    while (span.end < row[1].address) {
        span.start = span.end;
        span.end = row[1].address;
        span.function = NO_OWNER;
        if (next < functions->list.count && ranges[next].start <= span.start) {
            span.function = ranges[next].owner;
            span.end = MIN(span.end, ranges[next].end);
            next++;
        } else if (next < functions->list.count) {
            span.end = MIN(span.end, ranges[next].start);
        }
        vec_push(&unit->spans, span);
    }
}

static void outline_unit(struct outliner *outliner, uint32_t index)
{
    struct debuginfo *info = outliner->info;
    const struct line_table *lines = cu_lines(info, &info->cus[index]);
    struct function_table *functions = cu_functions(info, &info->cus[index]);
    outliner->unit.spans.count = outliner->unit.functions.count = 0;
    outliner->unit.is_optimised = functions->is_optimised;
    vec_for_each (row, &lines->rows)
        if (row->file != NO_OWNER && address_ranges_find(&info->cu_ranges, row->address) == index)
            add_spans(&outliner->unit, lines, row, &functions->ranges);
    vec_for_each (function, &functions->functions)
        add_function(outliner, lines, functions, function);
}

void debuginfo_outline(struct image *image, atomic_size_t *taken,
                       void (*visit)(void *context, const struct unit_outline *unit), void *context)
{
    struct outliner outliner = {debuginfo_of(image)};
    struct debuginfo *info = outliner.info;
    if (!info->file)
        return;
    bool *is_seen = xcalloc(info->file->cus.count, sizeof(*is_seen));
    size_t seen = 0, next = (*taken)++;
    vec_for_each (range, &info->cu_ranges.list) {
        if (is_seen[range->owner])
            continue;
        is_seen[range->owner] = true;
        if (seen++ != next)
            continue;
        outline_unit(&outliner, range->owner);
        if (outliner.unit.spans.count)
            visit(context, &outliner.unit);
        next = (*taken)++;
    }
    free(is_seen);
    map_for_each (lines, &outliner.other_lines) {
        line_table_free(lines->value);
        free(lines->value);
    }
    hashmap_free(&outliner.other_lines);
    vec_free(&outliner.unit.functions);
    vec_free(&outliner.unit.spans);
}
