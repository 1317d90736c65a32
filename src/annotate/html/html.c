#include "annotate/html/html.h"

#include "annotate/html/assets.h"
#include "annotate/html/function_data.h"
#include "base/json.h"

#include <inttypes.h>

/* The policy keeps the page off the network whatever a recording may have put in it. */
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>retread annotate</title>\n<style>\n";

static const char *comma_after(const void *item, const void *first)
{
    return item == first ? "" : ",";
}

static void add_table(struct text *out, const struct profile *profile, const struct table *table)
{
    CLEANUP(text_free) struct text summary = {0};
    write_table_summary(profile, table, &summary);
    text_add_string(out, "{\"summary\":");
    json_add_string(out, text_string(&summary));
    text_add_string(out, ",\"columns\":[");
    vec_for_each (column, &table->columns) {
        text_printf(out, "%s{\"event\":%" PRIu32 ",\"total\":[%" PRIu64 ",%" PRIu64 "],\"name\":",
                    comma_after(column, table->columns.items), column->total.event, column->total.samples,
                    column->total.period);
        json_add_string(out, column->event->name);
        text_add_char(out, '}');
    }
    text_add_string(out, "],\"functions\":[");
    vec_for_each (function, &table->functions)
        text_printf(out, "%s%" PRIu32, comma_after(function, table->functions.items), (*function)->index);
    text_add_string(out, "]}");
}

static void add_function_entry(struct text *out, const struct function *function, bool full_paths)
{
    struct image *image = function_image(function);
    text_printf(out, "%s\"%" PRIu32 "\":{\"name\":", out->size ? "," : "", function->index);
    json_add_string(out, function_name(function));
    text_add_string(out, ",\"image\":");
    json_add_string(out, full_paths ? image_long_name(image) : image_short_name(image));
    text_add_string(out, ",\"hits\":");
    json_add_hits(out, function->hits);
    text_add_char(out, '}');
}

static void add_index(struct text *out, const struct lister *lister, const struct tables *tables,
                      struct measure measure, const char *title, const char *functions)
{
    text_add_string(out, "<script type=\"application/json\" id=\"index\">{\"title\":");
    json_add_string(out, title);
    text_printf(out, ",\"measure\":\"%s\",\"tables\":[",
                measure.shown == SHOW_PERCENT ? measure_description(measure) : measure_title(measure));
    vec_for_each (table, &tables->list) {
        text_add_string(out, comma_after(table, tables->list.items));
        add_table(out, lister->profile, table);
    }
    text_add_string(out, "],\"notes\":[");
    size_t count;
    const struct warning **warnings = warnings_sorted(lister->warnings, &count);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(text_free) struct text text = {0};
        warning_text(warnings[i], &text);
        text_add_string(out, i ? "," : "");
        json_add_string(out, text_string(&text));
    }
    free(warnings);
    text_printf(out, "],\"functions\":{%s}}</script>\n", functions);
}

/* Each function has an element of its own, so that the page parses only those that are looked at. */
static bool add_code(struct text *out, struct lister *lister, const struct function *function,
                     const struct view_options *options)
{
    struct listing *listing = listing_create(lister, function);
    if (!listing)
        return false;
    text_printf(out, "<script type=\"application/json\" id=\"code-%" PRIu32 "\">", function->index);
    json_add_listing(out, lister, listing, options);
    text_add_string(out, "</script>\n");
    listing_destroy(listing);
    return true;
}

size_t html_write(struct lister *lister, const struct tables *tables, const struct view_options *options,
                  const char *title, struct output *output)
{
    CLEANUP(text_free) struct text out = {0}, entries = {0};
    CLEANUP(hashmap_free) struct hashmap seen = {0};
    size_t written = 0;
    text_printf(&out, "%s%s</style>\n</head>\n<body>\n%s", page_start, html_page_style, html_page_body);
    vec_for_each (table, &tables->list)
        vec_for_each (function, &table->functions) {
            if (hashmap_get(&seen, (*function)->index))
                continue;
            hashmap_put(&seen, (*function)->index, *function);
            add_function_entry(&entries, *function, options->full_paths);
            written += add_code(&out, lister, *function, options);
            if (!output_flush(output, &out))
                return written;
        }
    add_index(&out, lister, tables, options->measure, title, text_string(&entries));
    text_printf(&out, "<script>\n%s</script>\n</body>\n</html>\n", html_page_script);
    output_flush(output, &out);
    return written;
}
