#include "profile/coverage.h"

#include "profile/sorting.h"

/* Units name one header in many ways, such as "src/../include/a.h". Leaves out each "." and "name/..". */
static void add_plain_path(struct text *out, const char *path)
{
    bool is_absolute = path[0] == '/';
    size_t names = 0;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool is_parent = length == 2 && path[0] == '.' && path[1] == '.';
        if (is_parent && names) {
            const char *slash = memrchr(out->data, '/', out->size);
            out->size = slash ? (size_t)(slash - out->data) : 0;
            names--;
        } else if (length > 1 || (length && path[0] != '.')) {
            text_add_string(out, out->size || is_absolute ? "/" : "");
            text_add(out, path, length);
            names += !is_parent;
        }
    }
}

/* PATH made plain; or its true path, where ".." follows a symbolic link and so leads elsewhere. */
static void add_source_path(struct text *out, const char *path)
{
    add_plain_path(out, path);
    char *real = strstr(path, "/../") ? realpath(path, NULL) : NULL;
    char *other = real ? realpath(text_string(out), NULL) : NULL;
    if (real && (!other || strcmp(real, other) != 0)) {
        out->size = 0;
        text_add_string(out, real);
    }
    free(real);
    free(other);
}

static struct covered_source *source_at(struct coverage *coverage, const char *plain_path)
{
    struct covered_source *source = strmap_get(&coverage->by_path, plain_path);
    if (!source) {
        source = arena_zalloc(&coverage->arena, sizeof(*source));
        source->path = arena_strdup(&coverage->arena, plain_path);
        strmap_put(&coverage->by_path, source->path, source);
        vec_push(&coverage->sources, source);
    }
    return source;
}

struct covered_source *coverage_source(struct coverage *coverage, const char *path)
{
    struct covered_source *source = hashmap_get(&coverage->by_spelling, (uintptr_t)path);
    /* Compilers have names such as "<built-in>" for code from no file. */
    if (source || !*path || path[strlen(path) - 1] == '>')
        return source;
    CLEANUP(text_free) struct text plain = {0};
    add_source_path(&plain, path);
    source = source_at(coverage, text_string(&plain));
    hashmap_put(&coverage->by_spelling, (uintptr_t)path, source);
    return source;
}

void coverage_absorb(struct coverage *coverage, struct coverage *other)
{
    vec_for_each (from, &other->sources) {
        struct covered_source *to = source_at(coverage, (*from)->path);
        vec_for_each (line, &(*from)->lines)
            vec_push(&to->lines, *line);
        vec_for_each (function, &(*from)->functions)
            vec_push(&to->functions, *function);
        vec_for_each (branch, &(*from)->branches)
            vec_push(&to->branches, *branch);
    }
    coverage_free(other);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const struct covered_line *)left)->line, ((const struct covered_line *)right)->line);
}

static int compare_functions(const void *left, const void *right)
{
    const struct covered_function *a = left, *b = right;
    return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->name, b->name);
}

static int compare_branches(const void *left, const void *right)
{
    const struct covered_branch *a = left, *b = right;
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->index, b->index);
}

static int compare_sources(const void *left, const void *right)
{
    return strcmp((*(struct covered_source *const *)left)->path,
                  (*(struct covered_source *const *)right)->path);
}

void coverage_settle(struct coverage *coverage)
{
    vec_sort(&coverage->sources, compare_sources);
    vec_for_each (each, &coverage->sources) {
        struct covered_source *source = *each;
        sort_and_merge(&source->lines, compare_lines, kept, other, kept->count += other->count);
        sort_and_merge(&source->functions, compare_functions, kept, other, kept->count += other->count);
        sort_and_merge(&source->branches, compare_branches, kept, other,
                       (kept->count += other->count, kept->taken += other->taken));
    }
}

void coverage_free(struct coverage *coverage)
{
    vec_for_each (source, &coverage->sources) {
        vec_free(&(*source)->lines);
        vec_free(&(*source)->functions);
        vec_free(&(*source)->branches);
    }
    vec_free(&coverage->sources);
    strmap_free(&coverage->by_path);
    hashmap_free(&coverage->by_spelling);
    arena_free(&coverage->arena);
}
