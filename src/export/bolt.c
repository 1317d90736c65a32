/* BOLT's pre-aggregated profile, which bolt/include/bolt/Profile/DataAggregator.h in LLVM 19 describes. */
#include "export/profile_format.h"

static void add_address(struct text *out, uint64_t address)
{
    /* BOLT 19 takes any offset for one in the program, whatever object it is said to be in. */
    text_add_string(out, address == OUTSIDE_FILE ? " X:" : " ");
    text_add_hex(out, address == OUTSIDE_FILE ? 0 : address, 0);
}

static void add_entry(struct text *out, char type, uint64_t from, uint64_t to, uint64_t count)
{
    text_add_char(out, type);
    add_address(out, from);
    add_address(out, to);
    text_add_char(out, ' ');
    text_add_unsigned(out, count, 0);
}

/* With 'f', BOLT also counts the edge from a call to the block that it returns to. */
static char type_of(const struct edge_range *range)
{
    return range->entry == ENTERED_BY_BRANCH ? 'F' : 'f';
}

static struct error *write_bolt(const struct profile_job *job, struct text *out)
{
    const struct edge_profile *profile = job->profile;
    const struct edge_file *file;
    struct error *error = profile_only_file(profile, "bolt", &file);
    if (error)
        return error;
    vec_for_each (branch, &file->branches) {
        add_entry(out, 'B', branch->from, branch->to, branch->count);
        text_add_char(out, ' ');
        text_add_unsigned(out, branch->mispredicted, 0);
        text_add_char(out, '\n');
    }
    uint64_t count = 0;
    vec_for_each (range, &file->ranges) {
        count += range->count;
        if (range != vec_last(&file->ranges) && edge_ranges_coincide(range, range + 1) &&
            type_of(range) == type_of(range + 1))
            continue;
        add_entry(out, type_of(range), range->first, range->last, count);
        text_add_char(out, '\n');
        count = 0;
    }
    return NULL;
}

const struct profile_format bolt_format = {"bolt", write_bolt, image_is_executable,
                                           .takes_branch_stacks = true};
