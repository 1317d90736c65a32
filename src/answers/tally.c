#include "answers/tally.h"

void tally_flush(struct number_tally *tally)
{
    if (!tally->latest.count)
        return;
    uintptr_t count = (uintptr_t)hashmap_get(&tally->counts, tally->latest.value) + tally->latest.count;
    hashmap_put(&tally->counts, tally->latest.value, (void *)count);
    tally->latest.count = 0;
}

static int compare_values(const void *a, const void *b)
{
    const struct tally_entry *left = a, *right = b;
    return COMPARE(left->value, right->value);
}

void tally_close(struct number_tally *tally)
{
    tally_flush(tally);
    map_for_each (slot, &tally->counts)
        vec_push(&tally->entries, (struct tally_entry){slot->key, (uintptr_t)slot->value});
    hashmap_free(&tally->counts);
    vec_sort(&tally->entries, compare_values);
}

void tally_free(struct number_tally *tally)
{
    hashmap_free(&tally->counts);
    vec_free(&tally->entries);
}

uint64_t tally_percentile(const struct number_tally *tally, unsigned percent)
{
    uint64_t seen = 0;
    vec_for_each (entry, &tally->entries)
        if ((seen += entry->count) * 100 >= tally->count * percent)
            return entry->value;
    return 0;
}
