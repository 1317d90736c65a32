#include "profile/edges.h"

#include "base/search.h"
#include "profile/sorting.h"

enum {
    LEAST_UNMERGED = 1 << 20, /* fewer entries are not worth merging before the end */
};

/* Stands in `by_image` for an image that is not counted. */
static struct edge_file left_out;

void edge_profile_next_recording(struct edge_profile *profile)
{
    profile->by_image.count = 0;
    profile->needs_recording = false;
}

static bool is_counted(const struct edge_profile *profile, struct image *image)
{
    if (!profile->filter->dsos)
        return profile->by_default(image);
    return filter_passes_address(profile->filter, &(struct mapping){.image = image}, 0);
}

static struct bytes contents_of(const struct image_file *file)
{
    return file_view_get(file->view, 0, file_view_size(file->view));
}

static bool is_same_build(struct image *a, struct image *b)
{
    struct bytes id = image_build_id(a);
    if (id.size || image_build_id(b).size)
        return bytes_equal(id, image_build_id(b));
    return !strcmp(image_name(a), image_name(b)) &&
           (!image_code_file(a) || !image_code_file(b) ||
            bytes_equal(contents_of(image_code_file(a)), contents_of(image_code_file(b))));
}

/* A bundle may have the code or the debug data that this machine has lost. */
static bool is_better_copy(struct image *image, struct image *than)
{
    return image_code_file(image) &&
           (!image_code_file(than) || (!image_debug_file(than) && image_debug_file(image)));
}

static struct edge_file *find_file(struct edge_profile *profile, struct image *image)
{
    size_t index = 0;
    while (index < profile->files.count && !is_same_build(profile->files.items[index]->image, image))
        index++;
    if (index == profile->files.count)
        vec_push(&profile->files, arena_zalloc(&profile->arena, sizeof(struct edge_file)));
    struct edge_file *file = profile->files.items[index];
    if (!file->image || is_better_copy(image, file->image)) {
        file->image = image;
        profile->needs_recording = true;
    }
    return file;
}

struct edge_file *edge_profile_file(struct edge_profile *profile, struct image *image)
{
    size_t index = image_index(image);
    vec_reach(&profile->by_image, index);
    struct edge_file **file = &profile->by_image.items[index];
    if (UNLIKELY(!*file))
        *file = is_counted(profile, image) ? find_file(profile, image) : &left_out;
    return *file == &left_out ? NULL : *file;
}

struct edge_place edge_profile_locate(struct edge_profile *profile, const struct mapping *mapping,
                                      uint64_t address)
{
    struct edge_place place = {mapping ? edge_profile_file(profile, mapping->image) : NULL};
    if (place.file && image_elf_address(mapping->image, mapping_position(mapping, address), &place.address))
        return place;
    return (struct edge_place){NULL, OUTSIDE_FILE};
}

static int compare_ranges(const void *left, const void *right)
{
    const struct edge_range *a = left, *b = right;
    if (a->first != b->first)
        return COMPARE(a->first, b->first);
    if (a->last != b->last)
        return COMPARE(a->last, b->last);
    const uint8_t one[] = {a->entry, a->is_cut, a->is_empty, a->last_size, a->isa},
                  other[] = {b->entry, b->is_cut, b->is_empty, b->last_size, b->isa};
    return memcmp(one, other, sizeof(one));
}

static int compare_branches(const void *left, const void *right)
{
    const struct edge_branch *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static void merge_ranges(struct edge_file *file)
{
    sort_and_merge(&file->ranges, compare_ranges, kept, other, kept->count += other->count);
}

static void merge_branches(struct edge_file *file)
{
    sort_and_merge(&file->branches, compare_branches, kept, other,
                   (kept->count += other->count, kept->mispredicted += other->mispredicted));
}

/* Memory grows with the code that ran, and not with the recordings. */
static void bound_memory(struct edge_file *file)
{
    if (LIKELY(file->ranges.count + file->branches.count < 2 * file->merged + LEAST_UNMERGED))
        return;
    merge_ranges(file);
    merge_branches(file);
    file->merged = file->ranges.count + file->branches.count;
}

void edge_file_add_range(struct edge_file *file, const struct edge_range *range)
{
    vec_push(&file->ranges, *range);
    bound_memory(file);
}

static void add_branch(struct edge_file *file, struct edge_branch branch)
{
    vec_push(&file->branches, branch);
    bound_memory(file);
}

void edge_profile_add_branch(struct edge_place from, struct edge_place to, uint64_t count,
                             uint64_t mispredicted)
{
    bool is_within = to.file == from.file;
    if (from.file)
        add_branch(from.file, (struct edge_branch){from.address, is_within ? to.address : OUTSIDE_FILE, count,
                                                   mispredicted});
    if (to.file && !is_within)
        add_branch(to.file, (struct edge_branch){OUTSIDE_FILE, to.address, count, mispredicted});
}

/* If the range at HEAD was cut, joins it to those among the first SORTED that go on from there. */
static void join_to_sequels(struct edge_file *file, size_t head, size_t sorted)
{
    if (!file->ranges.items[head].is_cut)
        return;
    uint64_t end = edge_range_end(&file->ranges.items[head]);
    size_t next = partition_point(i, sorted, file->ranges.items[i].first < end);
    for (; next < sorted && file->ranges.items[next].first == end; next++) {
        struct edge_range *cut = &file->ranges.items[head], *sequel = &file->ranges.items[next];
        if (sequel->entry != ENTERED_UNSEEN || !cut->count || !sequel->count)
            continue;
        struct edge_range joined = *sequel;
        joined.first = cut->first;
        joined.entry = cut->entry;
        joined.count = MIN(cut->count, sequel->count);
        cut->count -= joined.count;
        sequel->count -= joined.count;
        vec_push(&file->ranges, joined);
    }
}

/*
 * A thread may go on in the trace of another CPU, and streams are not read in order of time. So the parts are
 * paired by address alone, which gives each instruction and each fall-through its true count.
 */
static void join_cut_ranges(struct edge_file *file)
{
    merge_ranges(file);
    size_t sorted = file->ranges.count;
    for (size_t i = 0, joined = sorted; i < sorted; i++) {
        join_to_sequels(file, i, sorted);
        while (joined < file->ranges.count)
            join_to_sequels(file, joined++, sorted);
    }
    bool has_joined = file->ranges.count > sorted;
    size_t kept = 0;
    vec_for_each (range, &file->ranges)
        if (range->count && !range->is_empty)
            file->ranges.items[kept++] = *range;
    file->ranges.count = kept;
    if (has_joined)
        merge_ranges(file);
}

static int compare_files(const void *left, const void *right)
{
    struct image *a = (*(struct edge_file *const *)left)->image,
                 *b = (*(struct edge_file *const *)right)->image;
    struct bytes one = image_build_id(a), other = image_build_id(b);
    int order = strcmp(image_name(a), image_name(b));
    order = order ? order : COMPARE(one.size, other.size);
    return order || !one.size ? order : memcmp(one.data, other.data, one.size);
}

void edge_profile_settle(struct edge_profile *profile)
{
    vec_sort(&profile->files, compare_files);
    vec_for_each (file, &profile->files) {
        join_cut_ranges(*file);
        merge_branches(*file);
    }
}

void edge_profile_free(struct edge_profile *profile)
{
    vec_for_each (file, &profile->files) {
        vec_free(&(*file)->ranges);
        vec_free(&(*file)->branches);
    }
    vec_free(&profile->files);
    vec_free(&profile->by_image);
    arena_free(&profile->arena);
}

static int compare_levels(const void *left, const void *right)
{
    return COMPARE(((const struct count_level *)left)->address, ((const struct count_level *)right)->address);
}

void edge_file_levels(const struct edge_file *file, count_levels *levels)
{
    count_levels ends = {0};
    vec_for_each (range, &file->ranges)
        vec_push(&ends, (struct count_level){edge_range_end(range), range->count});
    vec_sort(&ends, compare_levels);
    struct count_level level = {0};
    for (size_t begun = 0, ended = 0; ended < ends.count;) {
        const struct edge_range *range = begun < file->ranges.count ? &file->ranges.items[begun] : NULL;
        if (range && range->first < ends.items[ended].address) {
            level = (struct count_level){range->first, level.count + range->count, range->isa};
            begun++;
        } else {
            level.address = ends.items[ended].address;
            level.count -= ends.items[ended++].count;
        }
        levels->count -= levels->count && vec_last(levels)->address == level.address;
        vec_push(levels, level);
    }
    vec_free(&ends);
}
