#include "check/problems.h"

#include "check/words.h"

/* Kinds of problem, in the order of the report. */
enum rank {
    UNDECODED,
    GAPS,
    SAMPLES,
    OTHER,
};

struct problem {
    enum rank rank;
    uint64_t count;
    const char *noun, *what;    /* for "COUNT NOUNs WHAT", or NULL */
    const char *cause, *remedy; /* the remedy may be NULL */
    const struct gap_cause *gaps;
    size_t group; /* the place of the first problem with the same remedy */
};

struct problems {
    VEC(struct problem) list;
    struct strmap told; /* a set of causes */
    struct arena arena;
};

static void add(struct problems *problems, struct problem problem)
{
    if (problem.count) {
        vec_push(&problems->list, problem);
        strmap_put(&problems->told, problem.cause, problems);
    }
}

static void add_unnamed_samples(struct problems *problems, const struct image_use *use)
{
    if (!use->unnamed_samples)
        return;
    struct problem problem = {SAMPLES, use->unnamed_samples, "sample", " without a name"};
    const struct warning *missing = image_symbol_problem(use->image);
    if (missing) {
        problem.cause = missing->cause;
        problem.remedy = missing->remedy;
    } else {
        bool stripped = image_is_stripped(use->image);
        CLEANUP(text_free) struct text text = {0};
        text_printf(&text, "%s has no symbol at their addresses%s", image_name(use->image),
                    stripped ? ", as it is stripped" : "");
        problem.cause = arena_strdup(&problems->arena, text_string(&text));
        problem.remedy = stripped ? "install its debug package, or set DEBUGINFOD_URLS" : NULL;
    }
    add(problems, problem);
}

static void add_losses(struct problems *problems, const struct survey *survey)
{
    add(problems,
        (struct problem){SAMPLES, survey->unmapped_samples, "sample", " outside every mapping",
                         "the records of the mappings were lost, or the kernel's addresses were hidden",
                         "record with a larger buffer (-m), and as root if the kernel matters"});
    add(problems,
        (struct problem){OTHER, survey->throttles, "pause", " in sampling", "the kernel throttled the event",
                         "lower the frequency, or raise "
                         "kernel.perf_event_max_sample_rate"});
    add(problems,
        (struct problem){OTHER, survey->truncated_buffers - MIN(survey->truncated_buffers, survey->lost_gaps),
                         "trace buffer", " cut short", "trace was made faster than it was saved",
                         "record with a larger buffer, as "
                         "in perf record -m,128M"});
}

static void collect(struct problems *problems, const struct survey *survey, struct warnings *warnings)
{
    if (survey->trace_error)
        add(problems,
            (struct problem){UNDECODED, 1, .cause = survey->trace_error->cause, survey->trace_error->remedy});
    vec_for_each (cause, &survey->gap_causes)
        add(problems, (struct problem){GAPS, cause->count, "gap", "", cause->problem.cause,
                                       cause->problem.remedy, cause});
    vec_for_each (use, &survey->images)
        add_unnamed_samples(problems, use);
    add_losses(problems, survey);
    size_t count;
    const struct warning **list = warnings_sorted(warnings, &count);
    /* Gaps are summed up for other commands; here they are told in full. */
    for (size_t i = 0; i < count; i++)
        if (!strmap_get(&problems->told, list[i]->cause) && list[i]->kind != WARNING_TRACE_GAPS)
            add(problems, (struct problem){OTHER, 1, .cause = list[i]->cause, list[i]->remedy});
    free(list);
}

static int compare_problems(const void *a, const void *b)
{
    const struct problem *left = a, *right = b;
    if (left->group != right->group)
        return left->group < right->group ? -1 : 1;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return strcmp(left->cause, right->cause);
}

static void sort_by_remedy(struct problems *problems)
{
    struct strmap first = {0}; /* the first problem with each remedy */
    vec_sort(&problems->list, compare_problems);
    vec_for_each (problem, &problems->list) {
        const struct problem *leader = problem->remedy ? strmap_get(&first, problem->remedy) : NULL;
        if (!leader && problem->remedy)
            strmap_put(&first, problem->remedy, problem);
        problem->group = (size_t)((leader ? leader : problem) - problems->list.items);
    }
    strmap_free(&first);
    vec_sort(&problems->list, compare_problems);
}

static void add_gap_places(struct text *out, const struct gap_cause *cause)
{
    vec_for_each (gap, &cause->listed) {
        text_add_string(out, "    ");
        text_add_name(out, gap->comm, 0);
        text_printf(out, " %" PRId32, gap->tid);
        if (gap->cpu >= 0)
            text_printf(out, " on CPU %" PRId32, gap->cpu);
        if (gap->time && gap->time != UINT64_MAX) {
            text_add_string(out, " at ");
            add_seconds(out, gap->time);
        }
        if (gap->address)
            text_printf(out, ", address 0x%" PRIx64, gap->address);
        text_add_char(out, '\n');
    }
    if (cause->count > cause->listed.count)
        text_printf(out, "    and %" PRIu64 " more; --all lists them\n", cause->count - cause->listed.count);
}

static void add_problem(struct text *out, const struct problem *problem, bool ends_group)
{
    text_add_string(out, "- ");
    if (problem->noun) {
        add_count(out, problem->count, problem->noun);
        text_printf(out, "%s: ", problem->what);
    }
    text_add_name(out, problem->cause, 0);
    text_add_char(out, '\n');
    if (problem->gaps)
        add_gap_places(out, problem->gaps);
    if (ends_group && problem->remedy) {
        text_add_string(out, "  Remedy: ");
        text_add_name(out, problem->remedy, 0);
        text_add_char(out, '\n');
    }
}

size_t report_problems(const struct survey *survey, struct warnings *warnings, struct text *out)
{
    struct problems problems = {0};
    collect(&problems, survey, warnings);
    sort_by_remedy(&problems);
    size_t count = problems.list.count;
    text_add_string(out, count ? "\nProblems\n" : "\nNo problems.\n");
    for (size_t i = 0; i < count; i++) {
        const struct problem *problem = &problems.list.items[i];
        if (i && problem[-1].group != problem->group)
            text_add_char(out, '\n');
        add_problem(out, problem, i + 1 == count || problem[1].group != problem->group);
    }
    vec_free(&problems.list);
    strmap_free(&problems.told);
    arena_free(&problems.arena);
    return count;
}
