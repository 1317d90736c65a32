/* LCOV's tracefile, which geninfo(1) describes. */
#include "export/profile_format.h"
#include "profile/coverage.h"

#include <inttypes.h>

/* A name ends at a comma, and stands for one function of a file: the lambdas there may all have the same. */
static void add_function_name(struct text *out, const struct covered_function *function,
                              const struct strmap *first_named)
{
    size_t start = out->size;
    text_add_name(out, function->name, 0);
    for (char *c = out->data + start; c < out->data + out->size; c++)
        *c = (char)(*c == ',' ? ';' : *c);
    if (strmap_get(first_named, function->name) != function)
        text_printf(out, "@%" PRIu32, function->line);
    text_add_char(out, '\n');
}

static void add_number(struct text *out, const char *before, uint64_t number, const char *after)
{
    text_add_string(out, before);
    text_add_unsigned(out, number, 0);
    text_add_string(out, after);
}

static void write_functions(const struct covered_source *source, struct text *out)
{
    struct strmap first_named = {0};
    vec_for_each (function, &source->functions) {
        if (!strmap_get(&first_named, function->name))
            strmap_put(&first_named, function->name, function);
        add_number(out, "FN:", function->line, ",");
        add_function_name(out, function, &first_named);
    }
    size_t hit = 0;
    vec_for_each (function, &source->functions) {
        add_number(out, "FNDA:", function->count, ",");
        add_function_name(out, function, &first_named);
        hit += function->count > 0;
    }
    text_printf(out, "FNF:%zu\nFNH:%zu\n", source->functions.count, hit);
    strmap_free(&first_named);
}

static void write_branches(const struct covered_source *source, struct text *out)
{
    size_t hit = 0;
    vec_for_each (branch, &source->branches) {
        const uint64_t ways[] = {branch->count - MIN(branch->count, branch->taken), branch->taken};
        for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
            add_number(out, "BRDA:", branch->line, ",0,");
            add_number(out, "", branch->index * ARRAY_SIZE(ways) + way, branch->count ? "," : ",-\n");
            if (branch->count)
                add_number(out, "", ways[way], "\n");
            hit += ways[way] > 0;
        }
    }
    text_printf(out, "BRF:%zu\nBRH:%zu\n", 2 * source->branches.count, hit);
}

static void write_source(const struct covered_source *source, struct text *out)
{
    text_add_string(out, "TN:\nSF:");
    text_add_name(out, source->path, 0);
    text_add_char(out, '\n');
    write_functions(source, out);
    write_branches(source, out);
    size_t hit = 0;
    vec_for_each (line, &source->lines) {
        add_number(out, "DA:", line->line, ",");
        add_number(out, "", line->count, "\n");
        hit += line->count > 0;
    }
    text_printf(out, "LF:%zu\nLH:%zu\nend_of_record\n", source->lines.count, hit);
}

#define LINES_REMEDY "build it with -g, or install its debug file"

static struct error *write_lcov(const struct profile_job *job, struct text *out)
{
    const struct edge_profile *profile = job->profile;
    struct pool *pool = pool_create(job->threads);
    struct coverage coverage = {0};
    struct image *lineless = NULL;
    VEC(struct image *) left_out = {0};
    vec_for_each (file, &profile->files) {
        struct image *image = (*file)->image;
        if (image_code_problem(image))
            warnings_put(image_warnings(image), image_code_problem(image));
        else if (!coverage_add_file(&coverage, *file, pool))
            vec_push(&left_out, lineless = image);
    }
    pool_destroy(pool);
    coverage_settle(&coverage);
    vec_for_each (source, &coverage.sources)
        write_source(*source, out);
    coverage_free(&coverage);
    /* With nothing to write, the error names the last. */
    for (size_t i = 0; i + !out->size < left_out.count; i++)
        warnings_add(image_warnings(left_out.items[i]), WARNING_MISSING_FILE, LINES_REMEDY,
                     "%s is left out, as it has no line table", image_name(left_out.items[i]));
    vec_free(&left_out);
    if (!out->size && lineless)
        return error_advise(
            error_new(ERROR_USAGE, "--format lcov needs source lines, and %s has none", image_name(lineless)),
            LINES_REMEDY);
    return out->size ? NULL : profile_empty_error(profile, "lcov");
}

/* The system's libraries often have debug files but seldom their sources, at which genhtml gives up. */
static bool is_users_own(struct image *image)
{
    static const char *const directories[] = {"/lib/",     "/lib32/",     "/lib64/",
                                              "/usr/lib/", "/usr/lib32/", "/usr/lib64/"};
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        if (!strncmp(image_name(image), directories[i], strlen(directories[i])))
            return image_is_executable(image);
    return image_kind(image) == IMAGE_PROGRAM;
}

const struct profile_format lcov_format = {"lcov", write_lcov, is_users_own};
