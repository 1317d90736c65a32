#include "profile/profile.h"

#include <elf.h>

struct hits hits_find(const struct hits *list, uint32_t event)
{
    for (; list; list = list->next)
        if (list->event == event)
            return *list;
    return (struct hits){.event = event};
}

void hits_add(struct hits **list, struct hits amount, struct arena *arena)
{
    struct hits *entry = *list;
    while (entry && entry->event != amount.event)
        entry = entry->next;
    if (entry) {
        entry->samples += amount.samples;
        entry->period += amount.period;
        return;
    }
    amount.next = *list;
    *list = arena_copy(arena, &amount, sizeof(amount));
}

struct function_offset profile_locate(struct profile *profile, const struct task *task,
                                      const struct mapping *mapping, uint64_t address)
{
    uint64_t offset = 0;
    const struct symbol *symbol = !mapping              ? NULL
                                  : profile->named_only ? mapping_symbol(mapping, address, &offset)
                                                        : mapping_function(mapping, address, &offset);
    if (!symbol || offset > UINT32_MAX)
        return (struct function_offset){0};
    struct function *function = hashmap_get(&profile->by_symbol, (uintptr_t)symbol);
    if (!function) {
        function = arena_alloc(&profile->arena, sizeof(*function));
        *function = (struct function){
            .symbol = symbol, .mapping = mapping, .task = task, .index = (uint32_t)profile->functions.count};
        vec_push(&profile->functions, function);
        hashmap_put(&profile->by_symbol, (uintptr_t)symbol, function);
    }
    return (struct function_offset){function, (uint32_t)offset};
}

struct site *profile_site(struct profile *profile, struct function_offset place)
{
    struct site *site = hashmap_get(&place.function->sites, place.offset);
    if (!site) {
        site = arena_alloc(&profile->arena, sizeof(*site));
        *site = (struct site){.offset = place.offset};
        hashmap_put(&place.function->sites, place.offset, site);
    }
    return site;
}

struct lbr_range *profile_lbr_range(struct profile *profile, struct function_offset first, uint32_t last)
{
    uint64_t key = (uint64_t)first.offset << 32 | last;
    struct lbr_range *lbr_range = hashmap_get(&first.function->lbr_ranges, key);
    if (!lbr_range) {
        lbr_range = arena_alloc(&profile->arena, sizeof(*lbr_range));
        *lbr_range = (struct lbr_range){.first = first.offset, .last = last};
        hashmap_put(&first.function->lbr_ranges, key, lbr_range);
    }
    return lbr_range;
}

/* Of several functions with one name, the first in the profile stands for it. */
static void list_as_sampled(struct profile *profile, struct function *function)
{
    const struct symbol *symbol = function->symbol;
    if (symbol->flags & SYMBOL_PLT || symbol->binding == STB_LOCAL)
        return;
    const char *name = symbol->raw_name, *version = strchr(name, '@');
    if (version)
        name = arena_strndup(&profile->arena, name, (size_t)(version - name));
    const struct function *rival = strmap_get(&profile->sampled_globals, name);
    if (!rival || rival->index > function->index)
        strmap_put(&profile->sampled_globals, name, function);
}

struct site *profile_add_hits(struct profile *profile, struct function_offset place, struct hits amount)
{
    hits_add(&profile->hits, amount, &profile->arena);
    if (!place.function)
        return NULL;
    if (!place.function->hits)
        list_as_sampled(profile, place.function);
    hits_add(&place.function->hits, amount, &profile->arena);
    struct site *site = profile_site(profile, place);
    hits_add(&site->hits, amount, &profile->arena);
    return site;
}

struct function_offset profile_find_sampled(const struct profile *profile, const char *name)
{
    CLEANUP(text_free) struct text bare = {0};
    text_add(&bare, name, strcspn(name, "@"));
    return (struct function_offset){strmap_get(&profile->sampled_globals, text_string(&bare))};
}

struct function_offset profile_behind_stub(const struct profile *profile, struct function_offset place)
{
    const struct symbol *stub = place.function->symbol;
    if (!(stub->flags & SYMBOL_PLT))
        return place;
    struct function_offset behind = profile_find_sampled(profile, stub->raw_name);
    return behind.function ? behind : place;
}

void profile_free(struct profile *profile)
{
    vec_for_each (function, &profile->functions) {
        hashmap_free(&(*function)->sites);
        hashmap_free(&(*function)->lbr_ranges);
    }
    vec_free(&profile->functions);
    vec_free(&profile->events);
    hashmap_free(&profile->by_symbol);
    strmap_free(&profile->sampled_globals);
    arena_free(&profile->arena);
    *profile = (struct profile){0};
}
