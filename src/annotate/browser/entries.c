/* Folding, zooming and filtering the entries of a report. */
#include "annotate/browser/state.h"

enum {
    SIDEWAYS_STEP = 16,
    /* Unfolding all leaves the branches with a smaller share of the whole folded, or there would be no end.
     */
    LEAST_PER_MILLE = 5,
};

static struct entry_graphs **graphs_of(const struct entry_view *view, const struct entry *entry)
{
    return &view->graphs[entry - view->ranking.entries.items];
}

static void fold_entry(struct entry_view *view, const struct entry *entry)
{
    struct entry_graphs **graphs = graphs_of(view, entry);
    for (size_t side = 0; *graphs && side < ARRAY_SIZE((*graphs)->sides); side++)
        call_graph_free(&(*graphs)->sides[side]);
    free(*graphs);
    *graphs = NULL;
}

static void unfold_entry(struct entry_view *view, const struct entry *entry)
{
    struct entry_graphs **graphs = graphs_of(view, entry);
    if (*graphs || !view->ranking.paths->has_stacks)
        return;
    *graphs = xmalloc(sizeof(**graphs));
    for (size_t side = 0; side < ARRAY_SIZE((*graphs)->sides); side++) {
        call_graph_open(&(*graphs)->sides[side], &view->ranking, entry,
                        side ? GRAPH_OF_CALLEES : GRAPH_OF_CALLERS);
        (*graphs)->sides[side].trunk.is_unfolded = true;
    }
}

static void forget_ranking(struct entry_view *view)
{
    vec_for_each (entry, &view->ranking.entries)
        fold_entry(view, entry);
    free(view->graphs);
    view->graphs = NULL;
    vec_free(&view->rows);
    ranking_free(&view->ranking);
}

void entries_free(struct entry_view *view)
{
    forget_ranking(view);
    text_free(&view->filter);
}

const struct location *entry_row_location(const struct entry_view *view, const struct entry_row *row,
                                          enum key_value value)
{
    if (row->branch && row->branch->location)
        return row->branch->location;
    const struct entry *entry = row->entry;
    vec_for_each (key, &view->options.keys)
        if ((*key)->value == value || (*key)->value == VALUE_SYMBOL || (*key)->value == VALUE_LINE)
            return sort_key_location(*key, view->ranking.paths, entry->context, entry->location);
    return NULL;
}

static bool passes(const struct entry_view *view, const struct entry *entry, const char *filter)
{
    const struct location *location = entry_row_location(view, &(struct entry_row){entry}, VALUE_DSO);
    return (!view->image || location->image == view->image) && (!view->only_kernel || location->kernel) &&
           strcasestr(entry->text, filter);
}

static void list_graph(struct entry_view *view, const struct entry *entry, struct call_graph *graph)
{
    VEC(struct entry_row) stack = {0};
    if (graph->trunk.child_count)
        vec_push(&stack, (struct entry_row){entry, graph, &graph->trunk, 1});
    while (stack.count) {
        struct entry_row row = stack.items[--stack.count];
        vec_push(&view->rows, row);
        size_t count = graph_children(graph, row.branch);
        /* A chain that does not fork stays in one column, under its first function. */
        unsigned depth = row.depth + (count > 1 || !row.is_heir);
        for (size_t i = row.branch->is_unfolded ? count : 0; i-- > 0;)
            vec_push(&stack, (struct entry_row){entry, graph, &row.branch->children[i], depth,
                                                count == 1 && row.branch->location});
    }
    vec_free(&stack);
}

static void list_rows(struct entry_view *view)
{
    const char *filter = text_string(&view->filter);
    view->rows.count = view->passed = 0;
    for (size_t i = 0; i < view->ranking.shown; i++) {
        const struct entry *entry = &view->ranking.entries.items[i];
        if (!passes(view, entry, filter))
            continue;
        view->passed++;
        vec_push(&view->rows, (struct entry_row){entry});
        for (size_t side = 0; view->graphs[i] && side < ARRAY_SIZE(view->graphs[i]->sides); side++)
            list_graph(view, entry, &view->graphs[i]->sides[side]);
    }
    view->cursor.index = MIN(view->cursor.index, MAX(view->rows.count, 1) - 1);
}

/* Goes to the row of the entry with this IDENTITY, or up to BELOW rows further under it. */
static void select_entry(struct entry_view *view, uint64_t identity, size_t below)
{
    size_t index = 0;
    while (index < view->rows.count && view->rows.items[index].entry->identity != identity)
        index++;
    if (index == view->rows.count)
        index = below = 0;
    while (below-- && index + 1 < view->rows.count && view->rows.items[index + 1].branch)
        index++;
    view->cursor.index = index;
}

/* Unfolds the branches of NEW that go by the same names as unfolded ones of OLD. */
static void unfold_alike(const struct graph_branch *old, struct call_graph *graph, struct graph_branch *new)
{
    struct pair {
        const struct graph_branch *old;
        struct graph_branch *new;
    };
    VEC(struct pair) stack = {0};
    vec_push(&stack, (struct pair){old, new});
    while (stack.count) {
        struct pair pair = stack.items[--stack.count];
        pair.new->is_unfolded = pair.old->is_unfolded;
        for (size_t i = 0; pair.old->is_unfolded && i < pair.old->child_count; i++)
            for (size_t j = 0; pair.old->children[i].is_unfolded && j < graph_children(graph, pair.new); j++)
                if (pair.old->children[i].name_hash == pair.new->children[j].name_hash)
                    vec_push(&stack, (struct pair){&pair.old->children[i], &pair.new->children[j]});
    }
    vec_free(&stack);
}

/* Of OLD, only what its ranking and graphs own is looked at, as the profile may have been made anew. */
static void keep_unfolded(struct entry_view *view, const struct entry_view *old)
{
    struct hashmap unfolded = {0};
    for (size_t i = 0; i < old->ranking.entries.count; i++)
        if (old->graphs[i])
            hashmap_put(&unfolded, old->ranking.entries.items[i].identity, old->graphs[i]);
    for (size_t i = 0; unfolded.count && i < view->ranking.shown; i++) {
        const struct entry_graphs *before = hashmap_get(&unfolded, view->ranking.entries.items[i].identity);
        if (before)
            unfold_entry(view, &view->ranking.entries.items[i]);
        for (size_t side = 0; view->graphs[i] && side < ARRAY_SIZE(before->sides); side++)
            unfold_alike(&before->sides[side].trunk, &view->graphs[i]->sides[side],
                         &view->graphs[i]->sides[side].trunk);
    }
    hashmap_free(&unfolded);
}

void entries_rank(struct browser *browser)
{
    struct entry_view *view = &browser->entries, old = *view;
    view->ranking = (struct ranking){0};
    view->rows = (__typeof__(view->rows)){0};
    if (browser->table)
        ranking_build(&view->ranking, browser->lister->profile->paths, browser->table, &view->options);
    view->graphs = xcalloc(view->ranking.entries.count, sizeof(struct entry_graphs *));
    ranking_measure_keys(&view->ranking, view->ranking.shown, view->key_widths);
    keep_unfolded(view, &old);
    list_rows(view);
    /* A live list is watched from its top, until the user moves. */
    size_t index = old.cursor.index, below = 0;
    if (old.rows.count && (index || !browser->setup->feed)) {
        while (old.rows.items[index - below].branch)
            below++;
        select_entry(view, old.rows.items[index].entry->identity, below);
    }
    forget_ranking(&old);
}

/* Unfolds BRANCH and the chain that follows it without a fork; with ALL, whatever is large enough. */
static void unfold_branch(struct call_graph *graph, struct graph_branch *branch, bool all)
{
    uint64_t least = graph->ranking->totals[0].period / 1000 * LEAST_PER_MILLE;
    VEC(struct graph_branch *) stack = {0};
    vec_push(&stack, branch);
    while (stack.count) {
        branch = stack.items[--stack.count];
        branch->is_unfolded = true;
        for (size_t i = 0, count = graph_children(graph, branch); i < count; i++)
            if (all ? branch->children[i].cost.period >= least : count == 1)
                vec_push(&stack, &branch->children[i]);
    }
    vec_free(&stack);
}

static bool is_unfolded(const struct entry_view *view, const struct entry_row *row)
{
    return row->branch ? row->branch->is_unfolded && row->branch->child_count
                       : *graphs_of(view, row->entry) != NULL;
}

static void unfold(struct entry_view *view, const struct entry_row *row, bool all)
{
    if (row->branch) {
        unfold_branch(row->graph, row->branch, all);
        return;
    }
    unfold_entry(view, row->entry);
    struct entry_graphs *graphs = *graphs_of(view, row->entry);
    for (size_t side = 0; all && graphs && side < ARRAY_SIZE(graphs->sides); side++)
        unfold_branch(&graphs->sides[side], &graphs->sides[side].trunk, true);
}

/* Folds ROW, or goes up to the row that it lies under. */
static void fold(struct entry_view *view, const struct entry_row *row)
{
    if (row->branch && is_unfolded(view, row)) {
        row->branch->is_unfolded = false;
    } else if (!row->branch) {
        fold_entry(view, row->entry);
    } else {
        const struct entry_row *above = row - 1;
        while (above->branch && !(above->branch->children <= row->branch &&
                                  row->branch < above->branch->children + above->branch->child_count))
            above--;
        view->cursor.index = (size_t)(above - view->rows.items);
    }
}

static void change_folds(struct browser *browser, const struct entry_row *row, int key)
{
    struct entry_view *view = &browser->entries;
    const struct entry *selected = row->entry;
    if (!view->ranking.paths->has_stacks) {
        text_add_string(&browser->message, "There are no call chains; record with -g");
    } else if (key == 'E' || key == 'C') {
        vec_for_each (entry, &view->ranking.entries) {
            if (key == 'C')
                fold_entry(view, entry);
            else if (ranking_percent(&view->ranking, 0, entry_cost(&view->ranking, entry, 0)) * 10 >=
                     LEAST_PER_MILLE)
                unfold(view, &(struct entry_row){entry}, true);
        }
        list_rows(view);
        select_entry(view, selected->identity, 0);
    } else if (key == PRESS_LEFT || key == 'c' || (key == '+' && is_unfolded(view, row))) {
        fold(view, row);
    } else {
        unfold(view, row, key == 'e');
    }
    list_rows(view);
}

static void open_code(struct browser *browser, const struct entry_row *row)
{
    const struct location *location = entry_row_location(&browser->entries, row, VALUE_SYMBOL);
    if (location && location->function)
        code_open(browser, location->function);
    else
        text_add_string(&browser->message,
                        location ? "This address is in no known function" : "Sort by symbol to see code");
}

static void zoom(struct browser *browser, const struct entry_row *row, int key)
{
    struct entry_view *view = &browser->entries;
    const struct location *location =
        row ? entry_row_location(view, &(struct entry_row){row->entry}, VALUE_DSO) : NULL;
    if (key == 't') {
        view->options.tid = row ? ranking_main_thread(&view->ranking, row->entry) : 0;
        view->options.one_thread = row && !view->options.one_thread;
    } else if (key == 'F') {
        view->options.relative = !view->options.relative;
    } else if (key == PRESS_ESCAPE) {
        view->options.one_thread = view->only_kernel = false;
        view->image = NULL;
        view->filter.size = 0;
    } else if (view->image || view->only_kernel) {
        view->only_kernel = false;
        view->image = NULL;
    } else if (!location) {
        text_add_string(&browser->message,
                        row ? "Sort by dso or symbol to zoom to a file" : "No entry is selected");
    } else if (key == 'k') {
        view->only_kernel = true;
    } else {
        view->image = entry_row_location(view, row, VALUE_DSO)->image;
    }
    entries_rank(browser);
}

void entries_handle_key(struct browser *browser, int key)
{
    struct entry_view *view = &browser->entries;
    const struct entry_row *row = view->rows.count ? &view->rows.items[view->cursor.index] : NULL;
    bool is_letter = key > 0 && key < PRESS_UP;
    if (key == '/') {
        if (!browser_ask(browser, "Show only: ", &view->filter))
            view->filter.size = 0;
        entries_rank(browser);
    } else if (key == PRESS_ESCAPE || (is_letter && strchr("tdkF", key))) {
        zoom(browser, row, key);
    } else if (key == '[' || key == ']') {
        view->sideways = MAX(view->sideways + (key == ']' ? SIDEWAYS_STEP : -SIDEWAYS_STEP), 0);
    } else if (!row) {
        return;
    } else if (key == PRESS_ENTER || key == 'a') {
        open_code(browser, row);
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT || (is_letter && strchr("+ecEC", key))) {
        change_folds(browser, row, key);
    } else {
        cursor_move(&view->cursor, key, view->rows.count, browser_body_height(browser));
    }
}
