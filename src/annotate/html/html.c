#include "annotate/html/html.h"

#include "annotate/html/assets.h"
#include "annotate/html/function_data.h"
#include "annotate/html/graph_data.h"
#include "base/json.h"

#include <inttypes.h>

/* A browser holds the whole page in memory several times over, so each part of it has a limit. */
enum {
    MAX_CODE_SIZE = 64 << 20,
    MAX_LIST_SIZE = 8 << 20,
    MAX_GRAPH_SIZE = 4 << 20,
    MAX_SIZE_OF_ALL_GRAPHS = 16 << 20,
    MAX_NOTES = 1000,
    /* With less room than this, a function that does not fit is the last that is tried. */
    NEARLY_FULL = MAX_CODE_SIZE / 16,
};

/* The functions that the page lists for a table. */
struct page_list {
    const struct table *table;
    const struct flames *flames;
    VEC(struct function *)
    by_total; /* with what they call, heaviest first; only where there are call paths */
};

struct page {
    struct lister *lister;
    const struct view_options *options;
    struct output *output;
    struct flames flames;
    VEC(struct page_list) lists;
    struct text out;
    struct text entries;    /* of the list of functions */
    struct hashmap listed;  /* by index: the functions that have an entry */
    struct hashmap omitted; /* and those that had no room for one */
    size_t code_room;
    size_t with_code, without_room; /* how many functions */
};

/* The policy keeps the page off the network whatever a recording may have put in it. */
static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<title>retread</title>\n<style>\n";

static const char *comma_after(const void *item, const void *first)
{
    return item == first ? "" : ",";
}

static void add_listed(struct page *page, const struct function *function, struct hashmap *added)
{
    if (!hashmap_get(&page->listed, function->index) || hashmap_get(added, function->index))
        return;
    text_printf(&page->out, "%s%" PRIu32, added->count ? "," : "", function->index);
    hashmap_put(added, function->index, page);
}

static void add_table(struct page *page, const struct page_list *list)
{
    const struct table *table = list->table;
    struct text *out = &page->out;
    const struct profile *profile = page->lister->profile;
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
        text_add_string(out, column->event == profile->traced ? ",\"traced\":true}" : "}");
    }
    text_add_string(out, "],\"functions\":[");
    CLEANUP(hashmap_free) struct hashmap added = {0};
    vec_for_each (function, &table->functions)
        add_listed(page, *function, &added);
    vec_for_each (function, &list->by_total)
        add_listed(page, *function, &added);
    text_add_string(out, "]}");
}

static void add_entry(struct page *page, const struct function *function, bool left_out)
{
    struct text *out = &page->entries;
    struct image *image = function_image(function);
    text_printf(out, "%s\"%" PRIu32 "\":{\"name\":", out->size ? "," : "", function->index);
    json_add_string(out, function_name(function));
    text_add_string(out, ",\"image\":");
    json_add_string(out, page->options->full_paths ? image_long_name(image) : image_short_name(image));
    text_add_string(out, ",\"hits\":");
    json_add_hits(out, function->hits);
    if (page->lister->profile->paths) {
        text_add_string(out, ",\"totals\":");
        json_add_hits(out, flames_totals(&page->flames, function));
    }
    text_add_string(out, left_out ? ",\"leftOut\":true}" : "}");
}

/* What the page leaves out is told however many other warnings there are. */
static void add_notes(struct text *out, struct warnings *all)
{
    size_t count, added = 0;
    const struct warning **warnings = warnings_sorted(all, &count);
    for (size_t i = 0; i < count; i++) {
        if (i >= MAX_NOTES && warnings[i]->kind != WARNING_LEFT_OUT)
            continue;
        CLEANUP(text_free) struct text text = {0};
        warning_text(warnings[i], &text);
        text_add_string(out, added++ ? "," : "");
        json_add_string(out, text_string(&text));
    }
    if (added < count)
        text_printf(out, ",\"the page leaves out %zu more warnings\"", count - added);
    free(warnings);
}

static void add_index(struct page *page, const char *title)
{
    struct text *out = &page->out;
    struct measure measure = page->options->measure;
    text_add_string(out, "<script type=\"application/json\" id=\"index\">{\"title\":");
    json_add_string(out, title);
    const struct paths *paths = page->lister->profile->paths;
    if (paths)
        text_printf(out, ",\"paths\":{\"stacks\":%d,\"calls\":%d}", paths->has_stacks, paths->has_calls);
    text_printf(out, ",\"measure\":\"%s\",\"tables\":[",
                measure.shown == SHOW_PERCENT ? measure_description(measure) : measure_title(measure));
    vec_for_each (list, &page->lists) {
        text_add_string(out, comma_after(list, page->lists.items));
        add_table(page, list);
    }
    text_add_string(out, "],\"notes\":[");
    add_notes(out, page->lister->warnings);
    text_printf(out, "],\"functions\":{%s}}</script>\n", text_string(&page->entries));
}

/*
 * Each function has an element of its own, so that the page parses only those that are looked at. Returns
 * false if there is no room for it.
 */
static bool add_code(struct page *page, const struct function *function)
{
    if (!page->code_room)
        return false;
    struct listing *listing = listing_create(page->lister, function);
    if (!listing)
        return true;
    struct text *out = &page->out;
    size_t start = out->size;
    text_printf(out, "<script type=\"application/json\" id=\"code-%" PRIu32 "\">", function->index);
    bool fits = json_add_listing(out, page->lister, listing, page->options, start + page->code_room);
    listing_destroy(listing);
    if (!fits) {
        out->size = start;
        if (page->code_room < NEARLY_FULL)
            page->code_room = 0;
        return false;
    }
    page->code_room -= out->size - start;
    page->with_code++;
    text_add_string(out, "</script>\n");
    return true;
}

/* The first function of a table is NEEDED, as the page opens on it. */
static void add_function(struct page *page, struct function *function, bool needed)
{
    if (hashmap_get(&page->listed, function->index))
        return;
    if (page->entries.size > MAX_LIST_SIZE && !needed) {
        hashmap_put(&page->omitted, function->index, function);
        return;
    }
    hashmap_put(&page->listed, function->index, function);
    bool has_room = add_code(page, function);
    page->without_room += !has_room;
    add_entry(page, function, !has_room);
    output_flush(page->output, &page->out);
}

/* The largest share that HITS have of any event of TABLE. */
static double share_in(const struct table *table, const struct hits *hits)
{
    double share = 0;
    vec_for_each (column, &table->columns)
        if (column->total.period)
            share = MAX(share,
                        (double)hits_find(hits, column->total.event).period / (double)column->total.period);
    return share;
}

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct page_list *list = context;
    const struct function *a = *(struct function *const *)left, *b = *(struct function *const *)right;
    double share_a = share_in(list->table, flames_totals(list->flames, a));
    double share_b = share_in(list->table, flames_totals(list->flames, b));
    if (share_a != share_b)
        return share_a > share_b ? -1 : 1;
    int order = strcmp(function_name(a), function_name(b));
    return order ? order : COMPARE(a->index, b->index);
}

static struct page_list make_list(const struct page *page, const struct table *table,
                                  const struct filter *narrowing)
{
    const struct flames *flames = &page->flames;
    struct page_list list = {table, flames};
    vec_for_each (frame, &flames->frames) {
        double share = frame->kind == FLAME_FUNCTION ? share_in(table, frame->totals) : 0;
        if (share > 0 && share >= page->options->least_total && function_passes(narrowing, frame->function))
            vec_push(&list.by_total, frame->function);
    }
    if (list.by_total.count)
        qsort_r(list.by_total.items, list.by_total.count, sizeof(*list.by_total.items), compare_totals,
                &list);
    return list;
}

static bool reaches_limit(const struct page *page, const struct table *table, const struct function *function)
{
    return share_in(table, flames_totals(&page->flames, function)) >= page->options->least_total;
}

/* The rankings take turns, so that each has its hottest functions in the page. */
static void add_functions(struct page *page)
{
    size_t longest = 0;
    vec_for_each (list, &page->lists)
        longest = MAX(longest, MAX(list->table->functions.count, list->by_total.count));
    for (size_t rank = 0; rank < longest && !page->output->failure; rank++)
        vec_for_each (list, &page->lists) {
            if (rank < list->table->functions.count &&
                (!rank || reaches_limit(page, list->table, list->table->functions.items[rank])))
                add_function(page, list->table->functions.items[rank], rank == 0);
            if (rank < list->by_total.count)
                add_function(page, list->by_total.items[rank], false);
        }
}

static void add_graph(struct page *page, const struct table_column *column, size_t size)
{
    static const char remedy[] = "choose fewer samples with --time, --tid or --comms";
    uint32_t event = column->total.event;
    if (!page->flames.graphs.items[event].root)
        return;
    text_printf(&page->out, "<script type=\"application/json\" id=\"graph-%" PRIu32 "\">", event);
    struct graph_omissions omitted =
        json_add_graph(&page->out, &page->flames, event, size, page->options->full_paths);
    text_add_string(&page->out, "</script>\n");
    output_flush(page->output, &page->out);
    if (omitted.frames)
        warnings_add(page->lister->warnings, WARNING_LEFT_OUT, remedy,
                     "the flame graph of %s leaves out its %zu narrowest frames", column->event->name,
                     omitted.frames);
    if (omitted.calls)
        warnings_add(page->lister->warnings, WARNING_LEFT_OUT, remedy,
                     "the lists of callers for %s leave out their %zu lightest entries", column->event->name,
                     omitted.calls);
}

static void add_graphs(struct page *page)
{
    if (!page->lister->profile->paths)
        return;
    size_t count = 0;
    vec_for_each (list, &page->lists)
        count += list->table->columns.count;
    vec_for_each (list, &page->lists)
        vec_for_each (column, &list->table->columns)
            add_graph(page, column, MIN(MAX_GRAPH_SIZE, MAX_SIZE_OF_ALL_GRAPHS / MAX(count, 1)));
}

static void warn_of_limits(const struct page *page)
{
    static const char remedy[] =
        "choose fewer functions with --dsos or --percent-limit, or name one to annotate";
    struct warnings *warnings = page->lister->warnings;
    size_t listed = page->listed.count;
    if (page->without_room)
        warnings_add(warnings, WARNING_LEFT_OUT, remedy,
                     "the page holds at most %d MB of code, and leaves out that of %zu of its %zu functions",
                     MAX_CODE_SIZE >> 20, page->without_room, listed);
    if (page->omitted.count)
        warnings_add(warnings, WARNING_LEFT_OUT, remedy,
                     "the page lists only the hottest %zu of %zu functions", listed,
                     listed + page->omitted.count);
}

static void page_free(struct page *page)
{
    flames_free(&page->flames);
    vec_for_each (list, &page->lists)
        vec_free(&list->by_total);
    vec_free(&page->lists);
    text_free(&page->out);
    text_free(&page->entries);
    hashmap_free(&page->listed);
    hashmap_free(&page->omitted);
}

size_t html_write(struct lister *lister, const struct tables *tables, const struct view_options *options,
                  const char *title, struct output *output)
{
    CLEANUP(page_free) struct page page = {lister, options, output, .code_room = MAX_CODE_SIZE};
    text_printf(&page.out, "%s%s</style>\n<script>\n%s</script>\n</head>\n<body>\n%s", page_start,
                html_page_style, html_theme_script, html_page_body);
    if (lister->profile->paths)
        flames_build(&page.flames, lister->profile);
    vec_for_each (table, &tables->list)
        vec_push(&page.lists, make_list(&page, table, tables->narrowing));
    add_functions(&page);
    add_graphs(&page);
    warn_of_limits(&page);
    add_index(&page, title);
    text_printf(&page.out, "<script>\n%s</script>\n</body>\n</html>\n", html_page_script);
    output_flush(output, &page.out);
    return lister->profile->paths ? page.listed.count : page.with_code + page.without_room;
}
