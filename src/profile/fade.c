#include "profile/fade.h"

enum {
    PARTS = 8,
};

/* Rounding at random keeps the shares true, however few samples each place has. */
static void fade(uint64_t *samples, uint64_t *period, enum fading fading, uint64_t *lots)
{
    if (!*samples || fading == FADE_NONE)
        return;
    uint64_t left =
        fading == FADE_ALL ? 0 : *samples - (*samples + (hash_u64(++*lots) >> 32) % PARTS) / PARTS;
    *period = (uint64_t)((unsigned __int128)*period * left / *samples);
    *samples = left;
}

static void take_off(struct hits *list, struct hits amount)
{
    for (; list; list = list->next) {
        if (list->event == amount.event) {
            list->samples -= amount.samples;
            list->period -= amount.period;
        }
    }
}

static void fade_function(struct profile *profile, struct function *function, enum fading fading,
                          uint64_t *lots)
{
    map_for_each (slot, &function->sites) {
        struct site *site = slot->value;
        for (struct hits *hits = site->hits; hits; hits = hits->next) {
            struct hits gone = *hits;
            fade(&hits->samples, &hits->period, fading, lots);
            gone.samples -= hits->samples;
            gone.period -= hits->period;
            take_off(function->hits, gone);
            take_off(profile->hits, gone);
        }
        if (fading == FADE_ALL)
            site->predicted = site->mispredicted = 0;
    }
    if (fading == FADE_ALL)
        hashmap_free(&function->lbr_ranges);
}

void profile_fade(struct profile *profile, enum fading fading, uint64_t *lots)
{
    /* The samples that are in no function have no site. */
    for (struct hits *all = profile->hits; all; all = all->next) {
        struct hits nameless = *all;
        vec_for_each (function, &profile->functions)
            take_off(&nameless, hits_find((*function)->hits, all->event));
        take_off(all, nameless);
        fade(&nameless.samples, &nameless.period, fading, lots);
        hits_add(&all, nameless, &profile->arena);
    }
    vec_for_each (function, &profile->functions)
        fade_function(profile, *function, fading, lots);
}

/* NUMBERS holds those in TOTAL of PART's locations, or 0. */
static uint32_t copy_location(struct paths *total, const struct paths *part, uint32_t *numbers,
                              uint32_t location)
{
    if (location && !numbers[location])
        numbers[location] = paths_location(total, &part->locations.items[location]);
    return numbers[location];
}

void paths_add_faded(struct paths *total, const struct paths *part, enum fading fading, uint64_t *lots)
{
    uint32_t count = (uint32_t)part->tree.nodes.count;
    struct cost *costs = xcalloc(count + 1, sizeof(*costs));
    uint32_t *copies = xcalloc(count + 1, sizeof(*copies)),
             *locations = xcalloc(part->locations.count + 1, sizeof(*locations));
    for (uint32_t node = count; node-- > 1;) {
        costs[node] = node_cost(part, node);
        fade(&costs[node].samples, &costs[node].period, fading, lots);
        copies[node] |= costs[node].samples > 0;
        copies[call_tree_parent(&part->tree, node)] |= copies[node];
    }
    for (uint32_t node = 1; node < count; node++) {
        if (!copies[node])
            continue;
        if (node_is_root(part, node)) {
            struct path_context context = *root_context(part, node);
            context.from = copy_location(total, part, locations, context.from);
            context.to = copy_location(total, part, locations, context.to);
            copies[node] = paths_root(total, &context);
            continue;
        }
        uint32_t label = paths_label(copy_location(total, part, locations, node_location_number(part, node)),
                                     node_is_apart(part, node));
        copies[node] = call_tree_child(&total->tree, copies[call_tree_parent(&part->tree, node)], label);
        cost_add(paths_cost(total, copies[node]), costs[node]);
    }
    for (const struct hits *hits = part->left_out; hits; hits = hits->next) {
        struct hits left = *hits;
        fade(&left.samples, &left.period, fading, lots);
        hits_add(&total->left_out, left, &total->tree.arena);
    }
    total->has_stacks |= part->has_stacks;
    free(costs);
    free(copies);
    free(locations);
}
