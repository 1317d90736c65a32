#include "report/print.h"

#include "annotate/listing_view.h"

#include <inttypes.h>

enum {
    FLUSH_SIZE = 1 << 16,
};

struct report_layout {
    const struct ranking *ranking;
    struct figure_columns figures;
    int key_widths[MOST_SORT_KEYS]; /* 0 for a key that is left out */
};

static const char *only_value(const struct report_look *look, const struct sort_key *key)
{
    if (key->kind == KEY_OF_BRANCH)
        return NULL;
    return key->value == VALUE_COMM     ? look->only_comm
           : key->value == VALUE_DSO    ? look->only_dso
           : key->value == VALUE_SYMBOL ? look->only_symbol
                                        : NULL;
}

/* If each key has only one value, all are shown. */
static bool leaves_keys_out(const struct report_look *look, const sort_keys *keys)
{
    vec_for_each (key, keys)
        if (!only_value(look, *key))
            return true;
    return false;
}

static void write_totals(const struct profile *profile, const struct ranking *ranking, const char *times,
                         struct text *out)
{
    struct cost total = {0};
    for (size_t i = 0; i < ranking->table->columns.count; i++)
        cost_add(&total, ranking->totals[i]);
    if (ranking_is_of_trace(ranking, profile)) {
        text_printf(out, "# Instructions: %" PRIu64 "\n", total.samples);
        if (ranking->paths->has_times) {
            text_add_string(out, "# Time of all threads: ");
            text_add_duration(out, total.time, 0);
            text_add_char(out, '\n');
        }
        return;
    }
    text_add_string(out, "# ");
    write_sample_count(ranking->table, total.samples, out);
    if (times) {
        text_add_string(out, " (time slices: ");
        text_add_name(out, times, 0);
        text_add_char(out, ')');
    }
    text_printf(out, "\n# Event count (approx.): %" PRIu64 "\n", total.period);
}

static void write_heading(const struct report_layout *layout, bool dots, struct text *out)
{
    const struct ranking *ranking = layout->ranking;
    const char *gap = "# ";
    for (const struct figure_column *column = layout->figures.items;
         column < layout->figures.items + layout->figures.count; column++, gap = "  ") {
        int width = column->width * (int)ranking->table->columns.count;
        text_add_string(out, gap);
        if (dots)
            text_fill(out, '.', width);
        else
            text_add_name(out, column->title, width);
    }
    for (size_t i = 0; i < ranking->options.keys.count; i++) {
        if (!layout->key_widths[i])
            continue;
        text_add_string(out, gap);
        if (dots)
            text_fill(out, '.', layout->key_widths[i]);
        else
            text_add_name(out, ranking->options.keys.items[i]->title, -layout->key_widths[i]);
    }
    text_add_char(out, '\n');
}

static void write_entry(const struct report_layout *layout, const struct entry *entry, struct text *out)
{
    const struct ranking *ranking = layout->ranking;
    for (size_t i = 0; i < layout->figures.count; i++) {
        text_add_string(out, "  ");
        for (size_t event = 0; event < ranking->table->columns.count; event++)
            figure_write(&layout->figures.items[i], ranking, event, entry->self[event], entry->total[event],
                         out);
    }
    const char *value = entry->text;
    for (size_t i = 0; i < ranking->options.keys.count; i++) {
        size_t length = strcspn(value, "\t");
        if (layout->key_widths[i]) {
            text_add_string(out, "  ");
            text_add(out, value, length);
            text_fill(out, ' ', layout->key_widths[i] - (ptrdiff_t)length);
        }
        value += length + 1;
    }
    while (out->data[out->size - 1] == ' ')
        out->size--;
    text_add_char(out, '\n');
}

static void print_ranking(const struct profile *profile, const struct ranking *ranking,
                          const struct report_look *look, struct text *out, struct output *output)
{
    struct report_layout layout = {ranking, figures_choose(ranking, profile, look->figures)};
    const sort_keys *keys = &ranking->options.keys;
    ranking_measure_keys(ranking, ranking->entries.count, layout.key_widths);
    for (size_t i = 0; i < keys->count; i++)
        if (only_value(look, keys->items[i]) && leaves_keys_out(look, keys))
            layout.key_widths[i] = 0;
    write_totals(profile, ranking, look->times, out);
    text_add_string(out, "#\n");
    write_heading(&layout, false, out);
    write_heading(&layout, true, out);
    text_add_string(out, "#\n");
    size_t count = look->most_entries ? MIN(ranking->shown, look->most_entries) : ranking->shown;
    for (size_t i = 0; i < count && (out->size < FLUSH_SIZE || output_flush(output, out)); i++) {
        write_entry(&layout, &ranking->entries.items[i], out);
        print_graph(ranking, &ranking->entries.items[i], &look->graph, out);
    }
    text_add_string(out, "\n\n");
}

void print_report(const struct profile *profile, const struct tables *tables,
                  const struct ranking_options *options, const struct report_look *look,
                  struct output *output)
{
    CLEANUP(text_free) struct text out = {0};
    vec_for_each (key, &options->keys) {
        if (only_value(look, *key) && leaves_keys_out(look, &options->keys)) {
            text_printf(&out, "# %s: ", (*key)->name);
            text_add_name(&out, only_value(look, *key), 0);
            text_add_char(&out, '\n');
        }
    }
    text_printf(&out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->paths->lost_samples);
    vec_for_each (table, &tables->list) {
        CLEANUP(ranking_free) struct ranking ranking;
        ranking_build(&ranking, profile->paths, table, options);
        print_ranking(profile, &ranking, look, &out, output);
    }
    output_flush(output, &out);
}
