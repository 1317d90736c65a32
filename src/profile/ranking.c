#include "profile/ranking.h"

#define NO_COLUMN UINT32_MAX

/* What it takes to find the entry of a node. */
struct entry_finder {
    struct ranking *ranking;
    struct strmap classes; /* numbers from 1 for what the keys cannot tell apart */
    uint32_t *context_classes, *location_classes;
    struct hashmap by_classes;
    struct text text;
    VEC(uint32_t) open_until; /* for each entry: the place at which its latest outermost node ends */
};

static void summarise_nodes(struct ranking *ranking)
{
    const struct paths *paths = ranking->paths;
    uint32_t count = (uint32_t)paths->tree.nodes.count;
    struct node_summary *nodes = ranking->nodes = xcalloc(count + 1, sizeof(*nodes));
    for (uint32_t node = count; node-- > 1;) {
        struct node_summary *parent = &nodes[call_tree_parent(&paths->tree, node)];
        cost_add(&nodes[node].total, node_cost(paths, node));
        cost_add(&parent->total, nodes[node].total);
        parent->size += ++nodes[node].size;
    }
    uint32_t *next_places = xcalloc(count + 1, sizeof(*next_places));
    for (uint32_t node = 1; node < count; node++) {
        uint32_t parent = call_tree_parent(&paths->tree, node);
        nodes[node].root = parent ? nodes[parent].root : node;
        nodes[node].place = next_places[parent];
        next_places[parent] += nodes[node].size;
        next_places[node] = nodes[node].place + 1;
    }
    free(next_places);
}

/* One of CONTEXT and LOCATION is NULL. */
static uint32_t class_of(struct entry_finder *finder, const struct path_context *context,
                         const struct location *location)
{
    struct ranking *ranking = finder->ranking;
    finder->text.size = 0;
    vec_for_each (key, &ranking->options.keys)
        if (((*key)->kind == KEY_OF_LOCATION) == !context)
            sort_key_identify(*key, ranking->paths, context, location, &finder->text);
    uintptr_t class = (uintptr_t)strmap_get(&finder->classes, text_string(&finder->text));
    if (!class) {
        class = finder->classes.count + 1;
        strmap_put(&finder->classes, arena_strdup(&ranking->arena, text_string(&finder->text)),
                   (void *)class);
    }
    return (uint32_t) class;
}

static uint32_t entry_of(struct entry_finder *finder, uint32_t node)
{
    struct ranking *ranking = finder->ranking;
    const struct paths *paths = ranking->paths;
    const struct path_context *context = root_context(paths, ranking->nodes[node].root);
    uint32_t *context_class = &finder->context_classes[context - paths->contexts.items];
    uint32_t *location_class = &finder->location_classes[node_location_number(paths, node)];
    if (!*context_class)
        *context_class = class_of(finder, context, NULL);
    if (!*location_class)
        *location_class = class_of(finder, NULL, node_location(paths, node));
    uint64_t key = (uint64_t)*context_class << 32 | *location_class;
    uintptr_t number = (uintptr_t)hashmap_get(&finder->by_classes, key);
    if (!number) {
        size_t columns = ranking->table->columns.count;
        struct cost *costs = arena_zalloc(&ranking->arena, 2 * columns * sizeof(*costs));
        vec_push(&ranking->entries,
                 (struct entry){context, node_location(paths, node), costs, costs + columns});
        hashmap_put(&finder->by_classes, key, (void *)(number = ranking->entries.count));
    }
    return (uint32_t)number - 1;
}

static uint32_t column_of(const struct table *table, uint32_t event)
{
    for (uint32_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].event->index == event)
            return i;
    return NO_COLUMN;
}

/* A function that is on a path several times has the path's cost once. Returns the node's entry. */
static uint32_t count_node(struct entry_finder *finder, uint32_t node, uint32_t column)
{
    struct ranking *ranking = finder->ranking;
    uint32_t number = entry_of(finder, node);
    struct entry *entry = &ranking->entries.items[number];
    const struct node_summary *summary = &ranking->nodes[node];
    cost_add(&entry->self[column], node_cost(ranking->paths, node));
    vec_reach(&finder->open_until, number);
    if (summary->place >= finder->open_until.items[number]) {
        finder->open_until.items[number] = summary->place + summary->size;
        cost_add(&entry->total[column], summary->total);
    }
    entry->total[column].calls = entry->self[column].calls;
    entry->end += !column;
    return number;
}

static void gather_entries(struct ranking *ranking)
{
    const struct paths *paths = ranking->paths;
    const struct ranking_options *options = &ranking->options;
    uint32_t count = (uint32_t)MAX(paths->tree.nodes.count, 1) - 1, column = NO_COLUMN;
    struct placed_node {
        uint32_t node, entry; /* one more than its number, if it is an occurrence */
    } *placed = xcalloc(count, sizeof(*placed));
    for (uint32_t node = 1; node <= count; node++)
        placed[ranking->nodes[node].place].node = node;

    struct entry_finder finder = {ranking,
                                  .context_classes = xcalloc(paths->contexts.count, sizeof(uint32_t)),
                                  .location_classes = xcalloc(paths->locations.count, sizeof(uint32_t))};
    for (struct placed_node *next = placed; next < placed + count; next++) {
        uint32_t node = next->node;
        if (node_is_root(paths, node)) {
            const struct path_context *context = root_context(paths, node);
            column = column_of(ranking->table, context->event);
            bool is_wanted = !options->one_thread || context->tid == options->tid;
            if (column != NO_COLUMN && !options->relative)
                cost_add(&ranking->totals[column], ranking->nodes[node].total);
            column = is_wanted ? column : NO_COLUMN;
        } else if (column != NO_COLUMN && node_location(paths, node)->passes &&
                   (options->children ? ranking->nodes[node].total : node_cost(paths, node)).samples) {
            uint32_t entry = count_node(&finder, node, column);
            next->entry = column ? 0 : entry + 1;
            if (options->relative)
                cost_add(&ranking->totals[column], node_cost(paths, node));
        }
    }

    uint32_t occurrences = 0;
    vec_for_each (entry, &ranking->entries) {
        entry->first = occurrences;
        occurrences += entry->end;
        entry->end = entry->first;
    }
    ranking->occurrences = xcalloc(occurrences, sizeof(uint32_t));
    for (const struct placed_node *next = placed; next < placed + count; next++)
        if (next->entry)
            ranking->occurrences[ranking->entries.items[next->entry - 1].end++] = next->node;
    free(placed);
    strmap_free(&finder.classes);
    free(finder.context_classes);
    free(finder.location_classes);
    hashmap_free(&finder.by_classes);
    text_free(&finder.text);
    vec_free(&finder.open_until);
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const struct entry *a = left, *b = right;
    for (size_t i = 0; i < ranking->table->columns.count; i++)
        if (entry_cost(ranking, a, i).period != entry_cost(ranking, b, i).period)
            return entry_cost(ranking, a, i).period > entry_cost(ranking, b, i).period ? -1 : 1;
    /* Of two with one total, the caller comes first. */
    for (size_t i = 0; i < ranking->table->columns.count; i++)
        if (a->self[i].period != b->self[i].period)
            return a->self[i].period < b->self[i].period ? -1 : 1;
    int order = strcmp(a->text, b->text);
    return order ? order : COMPARE(a->first, b->first);
}

void ranking_build(struct ranking *ranking, const struct paths *paths, const struct table *table,
                   const struct ranking_options *options)
{
    *ranking = (struct ranking){paths, table, *options, xcalloc(table->columns.count, sizeof(struct cost))};
    summarise_nodes(ranking);
    ranking->children = call_tree_list_children(&paths->tree);
    gather_entries(ranking);
    for (size_t i = 0; i < table->columns.count && !options->relative; i++) {
        struct hits hits = hits_find(paths->left_out, table->columns.items[i].event->index);
        cost_add(&ranking->totals[i], (struct cost){hits.samples, hits.period});
    }
    CLEANUP(text_free) struct text text = {0};
    vec_for_each (entry, &ranking->entries) {
        text.size = 0;
        vec_for_each (key, &options->keys) {
            sort_key_write(*key, paths, entry->context, entry->location, &text);
            text_add_char(&text, '\t');
        }
        entry->text = arena_strdup(&ranking->arena, text_string(&text));
        text.size = 0;
        vec_for_each (key, &options->keys)
            sort_key_identify(*key, paths, entry->context, entry->location, &text);
        entry->identity = hash_bytes(text.data, text.size);
    }
    struct entry *entries = ranking->entries.items;
    if (!entries)
        return;
    qsort_r(entries, ranking->entries.count, sizeof(*entries), compare_entries, ranking);
    while (ranking->shown < ranking->entries.count &&
           ranking_percent(ranking, 0, entry_cost(ranking, &entries[ranking->shown], 0)) >=
               options->percent_limit)
        ranking->shown++;
}

void ranking_free(struct ranking *ranking)
{
    free(ranking->totals);
    vec_free(&ranking->entries);
    free(ranking->nodes);
    child_lists_free(&ranking->children);
    free(ranking->occurrences);
    arena_free(&ranking->arena);
    *ranking = (struct ranking){0};
}

int32_t ranking_main_thread(const struct ranking *ranking, const struct entry *entry)
{
    int32_t best = entry->context->tid;
    uint64_t most = 0, sum = 0;
    /* The nodes of one root follow one another. */
    for (uint32_t i = entry->first, root = 0; i < entry->end; i++) {
        const struct node_summary *node = &ranking->nodes[ranking->occurrences[i]];
        sum = (node->root == root ? sum : 0) + node->total.period;
        root = node->root;
        if (sum > most) {
            most = sum;
            best = root_context(ranking->paths, root)->tid;
        }
    }
    return best;
}

void ranking_measure_keys(const struct ranking *ranking, size_t count, int widths[static MOST_SORT_KEYS])
{
    const sort_keys *keys = &ranking->options.keys;
    for (size_t key = 0; key < keys->count; key++)
        widths[key] = (int)strlen(keys->items[key]->title);
    for (size_t i = 0; i < count; i++) {
        const char *value = ranking->entries.items[i].text;
        for (size_t key = 0; key < keys->count; key++) {
            int length = (int)strcspn(value, "\t");
            widths[key] = MAX(widths[key], length);
            value += length + 1;
        }
    }
}

bool ranking_is_of_trace(const struct ranking *ranking, const struct profile *profile)
{
    return ranking->table->columns.count == 1 && ranking->table->columns.items[0].event == profile->traced;
}
