/*
 * The unsymbolised profile of llvm-profgen: the number of ranges and a line for each, then the same for
 * branches. Addresses count from the page of the first executable segment.
 */
#include "export/profile_format.h"

/* What llvm-profgen has for the source of a call from another file, which counts as an entry all the same. */
#define EXTERNAL_ADDRESS 1

struct counter_list {
    uint64_t base;
    size_t count;
    struct text lines;
};

static void add_counter(struct counter_list *list, uint64_t from, const char *arrow, uint64_t to,
                        uint64_t count)
{
    text_add_hex(&list->lines, from - list->base, 0);
    text_add_string(&list->lines, arrow);
    text_add_hex(&list->lines, to - list->base, 0);
    text_add_char(&list->lines, ':');
    text_add_unsigned(&list->lines, count, 0);
    text_add_char(&list->lines, '\n');
    list->count++;
}

static void write_list(struct counter_list *list, struct text *out)
{
    text_printf(out, "%zu\n", list->count);
    text_add(out, list->lines.data, list->lines.size);
    text_free(&list->lines);
}

static struct error *write_llvm(const struct profile_job *job, struct text *out)
{
    const struct edge_profile *profile = job->profile;
    const struct edge_file *file;
    struct error *error = profile_only_file(profile, "llvm", &file);
    if (error)
        return error;
    struct load_extent extent;
    if (!image_load_extent(file->image, &extent))
        return error_advise(error_new(ERROR_UNSUPPORTED,
                                      "--format llvm needs a linked ELF file, and %s is none",
                                      image_name(file->image)),
                            "choose a program or a library with --dsos");
    struct counter_list ranges = {extent.code_start}, branches = {extent.code_start};
    uint64_t count = 0;
    vec_for_each (range, &file->ranges) {
        count += range->count;
        if (range != vec_last(&file->ranges) && edge_ranges_coincide(range, range + 1))
            continue;
        add_counter(&ranges, range->first, "-", range->last, count);
        count = 0;
    }
    vec_for_each (branch, &file->branches)
        if (branch->to != OUTSIDE_FILE)
            add_counter(&branches, branch->from == OUTSIDE_FILE ? EXTERNAL_ADDRESS : branch->from, "->",
                        branch->to, branch->count);
    write_list(&ranges, out);
    write_list(&branches, out);
    return NULL;
}

const struct profile_format llvm_format = {"llvm", write_llvm, image_is_executable,
                                           .takes_branch_stacks = true};
