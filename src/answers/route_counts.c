#include "answers/route_counts.h"

#include "answers/phrases.h"

#include <inttypes.h>

/* The images that ran, by their identities, and those of them that ran from their entry points. */
struct ran_images {
    struct hashmap all, entered;
};

static struct ran_images images_of(const struct route *route)
{
    struct ran_images images = {0};
    vec_for_each (block, &route->blocks) {
        const struct mapping *mapping = block->step && !block->is_left_out ? step_mapping(block->step) : NULL;
        if (!mapping)
            continue;
        uint64_t identity = image_identity(mapping->image);
        hashmap_put(&images.all, identity, mapping->image);
        if (image_is_entry(mapping->image, mapping_position(mapping, step_address(block->step))))
            hashmap_put(&images.entered, identity, mapping->image);
    }
    return images;
}

static void say_build(struct text *out, const struct route *route, struct image *image)
{
    struct bytes id = image_build_id(image);
    text_printf(out, "%s ran %s", recording_name(route->session->setup.recording), image_name(image));
    text_add_string(out, id.size ? " with the build ID " : "");
    for (size_t i = 0; i < id.size; i++)
        text_add_zero_padded_hex(out, id.data[i], 2);
}

struct error *check_builds(const struct route routes[static 2])
{
    struct ran_images first = images_of(&routes[0]), second = images_of(&routes[1]);
    CLEANUP(text_free) struct text builds = {0};
    map_for_each (one, &first.all) {
        map_for_each (other, &second.all) {
            if (builds.size || hashmap_get(&second.all, one->key) || hashmap_get(&first.all, other->key))
                continue;
            if ((hashmap_get(&first.entered, one->key) && hashmap_get(&second.entered, other->key)) ||
                !strcmp(image_short_name(one->value), image_short_name(other->value))) {
                say_build(&builds, &routes[0], one->value);
                text_add_string(&builds, ", and ");
                say_build(&builds, &routes[1], other->value);
            }
        }
    }
    hashmap_free(&first.all);
    hashmap_free(&first.entered);
    hashmap_free(&second.all);
    hashmap_free(&second.entered);
    return builds.size ? error_advise(error_new(ERROR_USAGE, "different builds cannot be compared: %s",
                                                text_string(&builds)),
                                      "record both runs with the same one")
                       : NULL;
}

struct count_change {
    struct place place;
    uint64_t counts[2];
};

typedef VEC(struct count_change) count_changes;

static uint64_t size_of_change(const struct count_change *change)
{
    return MAX(change->counts[0], change->counts[1]) - MIN(change->counts[0], change->counts[1]);
}

static int compare_changes(const void *a, const void *b)
{
    const struct count_change *left = a, *right = b;
    int order = COMPARE(size_of_change(right), size_of_change(left));
    return order ? order
                 : strcmp(left->place.symbol ? symbol_name(left->place.symbol) : "",
                          right->place.symbol ? symbol_name(right->place.symbol) : "");
}

/* NUMBERS count the CHANGES from 1. */
static void count_block(count_changes *changes, struct hashmap *numbers, size_t side, step_t step,
                        uint64_t runs)
{
    const struct block *block = step_block(step);
    const struct mapping *mapping = step_mapping(step);
    uint64_t address = step_address(step), identity = image_identity(mapping->image);
    for (unsigned i = 0; i < block->count; address += block_lengths(block)[i++]) {
        struct place place = function_place(mapping, address);
        uint64_t key = identity + (place.symbol ? place.symbol->start + 1 : 0);
        uintptr_t number = (uintptr_t)hashmap_get(numbers, key);
        if (!number)
            hashmap_put(numbers, key, (void *)(number = changes->count + 1));
        vec_reach(changes, number - 1);
        changes->items[number - 1].place = place;
        changes->items[number - 1].counts[side] += runs;
    }
}

void write_count_changes(const struct route routes[static 2], size_t most, struct text *out)
{
    count_changes changes = {0};
    struct hashmap numbers = {0};
    for (size_t side = 0; side < 2; side++)
        for (size_t id = 0; id < routes[side].tallies.count; id++)
            if (routes[side].tallies.items[id].executions)
                count_block(&changes, &numbers, side, routes[side].blocks.items[id].step,
                            routes[side].tallies.items[id].executions);
    vec_sort(&changes, compare_changes);
    for (size_t i = 0; i < MIN(changes.count, most) && size_of_change(&changes.items[i]); i++) {
        const struct count_change *change = &changes.items[i];
        if (!i)
            text_printf(out,
                        "\nThe functions whose counts of instructions differ most:\n%14s%14s%14s  Function\n",
                        "A", "B", "Change");
        text_printf(out, "%14" PRIu64 "%14" PRIu64 "%+14" PRId64 "  ", change->counts[0], change->counts[1],
                    (int64_t)(change->counts[1] - change->counts[0]));
        say_function(out, change->place);
        say_file(out, change->place);
        text_add_char(out, '\n');
    }
    vec_free(&changes);
    hashmap_free(&numbers);
}
