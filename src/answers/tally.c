#include "answers/tally.h"

enum {
    MOST_SMALL_NUMBERS = 2048,
};

/* The array grows only with the count, so that many rare functions take little memory. */
void tally_add_many(struct number_tally *tally, uint64_t value, uint64_t count)
{
    tally->count += count;
    if (value < MIN(tally->count, MOST_SMALL_NUMBERS)) {
        vec_reach(&tally->small, value);
        tally->small.items[value] += count;
    } else {
        uintptr_t sum = (uintptr_t)hashmap_get(&tally->counts, value) + count;
        hashmap_put(&tally->counts, value, (void *)sum);
    }
}

static int compare_values(const void *a, const void *b)
{
    const struct tally_entry *left = a, *right = b;
    return COMPARE(left->value, right->value);
}

void tally_close(struct number_tally *tally)
{
    map_for_each (slot, &tally->counts) {
        if (slot->key < tally->small.count)
            tally->small.items[slot->key] += (uintptr_t)slot->value;
        else
            vec_push(&tally->entries, (struct tally_entry){slot->key, (uintptr_t)slot->value});
    }
    for (size_t value = 0; value < tally->small.count; value++)
        if (tally->small.items[value])
            vec_push(&tally->entries, (struct tally_entry){value, tally->small.items[value]});
    vec_free(&tally->small);
    hashmap_free(&tally->counts);
    vec_sort(&tally->entries, compare_values);
}

void tally_free(struct number_tally *tally)
{
    vec_free(&tally->small);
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
