#include "profile/table.h"

#include <math.h>

bool function_passes(const struct filter *narrowing, const struct function *function)
{
    return !narrowing || filter_passes_address(narrowing, function->mapping, function_address(function));
}

static bool is_selected(const struct function *function, const struct table_options *options)
{
    return (!options->names || name_filter_matches(options->names, function_name(function))) &&
           function_passes(options->narrowing, function);
}

static struct hits event_total(const struct profile *profile, uint32_t event,
                               const struct table_options *options)
{
    if (!options->names || !options->totals_of_symbol)
        return hits_find(profile->hits, event);
    struct hits total = {.event = event};
    vec_for_each (function, &profile->functions) {
        struct hits hits = hits_find((*function)->hits, event);
        if (hits.samples && is_selected(*function, options)) {
            total.samples += hits.samples;
            total.period += hits.period;
        }
    }
    return total;
}

static const struct event *leader_of(const struct profile *profile, const struct event *event,
                                     enum grouping grouping)
{
    if (grouping == GROUP_ALL)
        return profile->events.items[0];
    return grouping == GROUP_AS_RECORDED && event->leader ? event->leader : event;
}

/* Those of a live profile may all have faded. */
static bool has_had_samples(const struct profile *profile, const struct event *event)
{
    const struct hits *hits = profile->hits;
    while (hits && hits->event != event->index)
        hits = hits->next;
    return hits;
}

static void add_columns(struct table *table, const struct profile *profile, const struct event *leader,
                        const struct table_options *options)
{
    vec_for_each (event, &profile->events) {
        if (leader_of(profile, *event, options->grouping) != leader)
            continue;
        struct table_column column = {*event, event_total(profile, (*event)->index, options)};
        if (column.total.samples || !options->skip_empty ||
            (options->keeps_nameless && has_had_samples(profile, *event)))
            vec_push(&table->columns, column);
    }
}

static char *make_name(const struct table *table, const struct event *leader, enum grouping grouping)
{
    bool braces = grouping != GROUP_NONE && leader->group_size > 1;
    struct text name = {0};
    if (braces)
        text_printf(&name, "%s { ", leader->group_name ? leader->group_name : "anon group");
    vec_for_each (column, &table->columns)
        text_printf(&name, "%s%s", column == table->columns.items ? "" : ", ", column->event->name);
    if (braces)
        text_add_string(&name, " }");
    return text_take(&name);
}

static int compare_heat(const void *left, const void *right, void *context)
{
    const struct table *table = context;
    const struct function *a = *(struct function *const *)left, *b = *(struct function *const *)right;
    vec_for_each (column, &table->columns) {
        uint64_t period_a = hits_find(a->hits, column->total.event).period;
        uint64_t period_b = hits_find(b->hits, column->total.event).period;
        if (period_a != period_b)
            return period_a > period_b ? -1 : 1;
    }
    int order = strcmp(image_short_name(function_image(a)), image_short_name(function_image(b)));
    if (!order)
        order = strcmp(function_name(a), function_name(b));
    return order ? order : COMPARE(a->index, b->index);
}

static bool belongs_in(const struct table *table, const struct function *function,
                       const struct table_options *options)
{
    const struct measure share = {.global = true}, samples = {.global = true, .by_hits = true};
    return measure_peak(samples, table, function, function->hits) > 0 && is_selected(function, options) &&
           measure_percent(share, table->columns.items, function, function->hits) >= options->percent_limit;
}

static void table_free(struct table *table)
{
    free(table->name);
    vec_free(&table->columns);
    vec_free(&table->functions);
}

void tables_build(struct tables *tables, const struct profile *profile, const struct table_options *options)
{
    tables->narrowing = options->narrowing;
    vec_for_each (event, &profile->events) {
        if (leader_of(profile, *event, options->grouping) != *event)
            continue;
        struct table table = {0};
        add_columns(&table, profile, *event, options);
        vec_for_each (function, &profile->functions)
            if (table.columns.count && belongs_in(&table, *function, options))
                vec_push(&table.functions, *function);
        if (!table.functions.count && !(options->keeps_nameless && table.columns.count)) {
            table_free(&table);
            continue;
        }
        if (table.functions.count)
            qsort_r(table.functions.items, table.functions.count, sizeof(*table.functions.items),
                    compare_heat, &table);
        table.name = make_name(&table, *event, options->grouping);
        vec_push(&tables->list, table);
    }
}

void tables_free(struct tables *tables)
{
    vec_for_each (table, &tables->list)
        table_free(table);
    vec_free(&tables->list);
}

double measure_percent(struct measure measure, const struct table_column *column,
                       const struct function *function, const struct hits *hits)
{
    if (!hits)
        return 0;
    struct hits part = hits_find(hits, column->total.event);
    struct hits whole = measure.global ? column->total : hits_find(function->hits, column->total.event);
    if (measure.by_hits)
        return whole.samples ? 100.0 * (double)part.samples / (double)whole.samples : 0;
    return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

double measure_peak(struct measure measure, const struct table *table, const struct function *function,
                    const struct hits *hits)
{
    double peak = 0;
    vec_for_each (column, &table->columns) {
        double percent = measure_percent(measure, column, function, hits);
        peak = MAX(peak, percent);
    }
    return peak;
}

void measure_write(struct measure measure, const struct table_column *column, const struct function *function,
                   const struct hits *hits, int width, struct text *out)
{
    if (measure.shown == SHOW_PERCENT) {
        text_add_hundredths(out, measure_percent(measure, column, function, hits), width);
        return;
    }
    struct hits part = hits_find(hits, column->total.event);
    text_add_unsigned(out, measure.shown == SHOW_PERIOD ? part.period : part.samples, width);
}

int measure_width(struct measure measure, const struct table *table)
{
    int width = measure.shown == SHOW_PERIOD ? 11 : 7;
    if (measure.shown != SHOW_PERCENT)
        vec_for_each (column, &table->columns) {
            int digits =
                decimal_digits(measure.shown == SHOW_PERIOD ? column->total.period : column->total.samples);
            width = MAX(width, digits);
        }
    return width;
}

const char *measure_title(struct measure measure)
{
    static const char *const titles[] = {
        [SHOW_PERCENT] = "Percent", [SHOW_PERIOD] = "Period", [SHOW_SAMPLES] = "Samples"};
    return titles[measure.shown];
}

const char *measure_description(struct measure measure)
{
    static const char *const descriptions[2][2] = {{"local period", "local hits"},
                                                   {"global period", "global hits"}};
    return descriptions[measure.global][measure.by_hits];
}

void text_add_hundredths(struct text *out, double value, int width)
{
    double hundredths = value * 100, rounded = floor(hundredths + 0.5);
    /* Near a tie the product's own rounding could decide, so printf, which is exact, does. */
    if (!(value >= 0 && value < 1e6) || fabs(hundredths - rounded) > 0.4999) {
        text_printf(out, "%*.2f", width, value);
        return;
    }
    text_add_unsigned(out, (uint64_t)rounded / 100, MAX(width - 3, 0));
    text_add_char(out, '.');
    text_add_zero_padded(out, (uint64_t)rounded % 100, 2);
}

int decimal_digits(uint64_t value)
{
    int digits = 1;
    for (; value >= 10; value /= 10)
        digits++;
    return digits;
}

int hex_digits(uint64_t value)
{
    return (67 - __builtin_clzll(value | 1)) / 4;
}
