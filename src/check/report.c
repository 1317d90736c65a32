#include "check/report.h"

#include "check/words.h"
#include "perfdata/features.h"

enum {
    LABEL_WIDTH = 11,
    COUNT_WIDTH = 12,
    GAPS_WIDTH = 8,
    SAMPLES_WIDTH = 10,
    SHARE_WIDTH = 8,
    DEATHS_LISTED = 10,
};

static void add_label(struct text *out, const char *label)
{
    text_add_name(out, label, -LABEL_WIDTH);
}

/* Rounds down, so that 100% means all. */
static void add_share(struct text *out, uint64_t part, uint64_t whole, int width)
{
    uint64_t tenths = part * 1000 / whole;
    text_add_unsigned(out, tenths / 10, MAX(width - 3, 0));
    text_printf(out, ".%" PRIu64 "%%", tenths % 10);
}

static void add_origin(struct text *out, const struct features *features)
{
    const char *const parts[][2] = {
        {"host ", features->hostname},
        {"Linux ", features->os_release},
        {"", features->arch},
        {"recorder version ", features->perf_version},
    };
    add_label(out, "Made on");
    size_t start = out->size;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (parts[i][1] && *parts[i][1]) {
            text_printf(out, "%s%s", out->size > start ? ", " : "", parts[i][0]);
            text_add_name(out, parts[i][1], 0);
        }
    }
    text_add_string(out, out->size > start ? "\n" : "a machine that it does not name\n");
}

static void add_events(struct text *out, const struct survey *survey, const struct recording *recording)
{
    static const struct {
        uint64_t bit;
        const char *name;
    } extras[] = {
        {PERF_SAMPLE_CALLCHAIN, "call chains"},
        {PERF_SAMPLE_STACK_USER, "stack copies"},
        {PERF_SAMPLE_BRANCH_STACK, "branch stacks"},
        {PERF_SAMPLE_ADDR, "data addresses"},
        {PERF_SAMPLE_AUX, "trace"},
    };
    for (size_t i = 0; i < survey->event_samples.count; i++) {
        const struct event *event = recording_event(recording, i);
        add_label(out, i ? "" : "Events");
        text_add_name(out, event->name, 0);
        if (survey->event_samples.items[i] || !survey->trace_type) {
            text_add_string(out, ", ");
            add_count(out, survey->event_samples.items[i], "sample");
        }
        const char *joint = " with ";
        for (size_t j = 0; survey->event_samples.items[i] && j < ARRAY_SIZE(extras); j++) {
            if (event->attr.sample_type & extras[j].bit) {
                text_printf(out, "%s%s", joint, extras[j].name);
                joint = ", ";
            }
        }
        text_add_char(out, '\n');
    }
}

static void add_trace(struct text *out, const struct survey *survey)
{
    static const char *const kinds[] = {
        [AUXTRACE_INTEL_PT] = "Intel PT",       [AUXTRACE_INTEL_BTS] = "Intel BTS",
        [AUXTRACE_CORESIGHT] = "Arm CoreSight", [AUXTRACE_ARM_SPE] = "Arm SPE",
        [AUXTRACE_S390_CPUMSF] = "s390 CPU-MF", [AUXTRACE_HISI_PTT] = "HiSilicon PTT",
    };
    add_label(out, "Trace");
    if (!survey->trace_type) {
        text_add_string(out, "none\n");
        return;
    }
    text_printf(out, "%s, ",
                survey->trace_type < ARRAY_SIZE(kinds) ? kinds[survey->trace_type] : "of an unknown kind");
    if (survey->trace_in_samples)
        text_add_string(out, "as samples");
    else
        add_count(out, survey->trace_size, "byte");
    text_add_char(out, '\n');
    if (survey->trace_error)
        return;
    add_label(out, "Decoded");
    add_count(out, survey->instructions, survey->trace_has_flow ? "instruction" : "record");
    text_add_string(out, ", ");
    add_count(out, survey->gap_count, "gap");
    text_add_char(out, '\n');
}

/* The latest ones, as they are the likeliest to have ended the run. */
static void add_deaths(struct text *out, const struct survey *survey)
{
    size_t first = survey->deaths.count - MIN(survey->deaths.count, (size_t)DEATHS_LISTED);
    for (size_t i = first; i < survey->deaths.count; i++) {
        const struct death *death = &survey->deaths.items[i];
        add_label(out, i == first ? "Killed" : "");
        text_add_name(out, death->comm, 0);
        text_printf(out, " (process %" PRId32 ") by ", death->pid);
        text_add_fatal_signal(out, &death->signal, death->function, death->offset);
        text_add_char(out, '\n');
    }
    if (first) {
        add_label(out, "");
        text_printf(out, "and %zu more before those\n", first);
    }
}

static void add_summary(struct text *out, const struct survey *survey, const struct recording *recording)
{
    add_label(out, "Recording");
    text_add_name(out, recording_name(recording), 0);
    text_add_string(out, ", ");
    add_count(out, survey->record_count, "record");
    text_add_char(out, '\n');
    add_origin(out, recording_features(recording));
    add_label(out, "Covers");
    add_count(out, survey->threads.count, "thread");
    text_add_string(out, " in ");
    add_count(out, survey->processes.count, "process");
    if (survey->first_time) {
        text_add_string(out, ", from ");
        add_seconds(out, survey->first_time);
        text_add_string(out, " to ");
        add_seconds(out, survey->last_time);
    }
    text_add_char(out, '\n');
    add_events(out, survey, recording);
    if (survey->samples) {
        uint64_t named = survey->samples - survey->unmapped_samples - survey->unnamed_samples;
        add_label(out, "Named");
        text_printf(out, "%" PRIu64 " of ", named);
        add_count(out, survey->samples, "sample");
        text_add_string(out, " (");
        add_share(out, named, survey->samples, 0);
        text_add_string(out, ")\n");
    }
    add_trace(out, survey);
    add_deaths(out, survey);
}

static int compare_uses(const void *a, const void *b)
{
    const struct image_use *left = a, *right = b;
    if (left->instructions != right->instructions)
        return left->instructions < right->instructions ? 1 : -1;
    if (left->gaps != right->gaps)
        return left->gaps < right->gaps ? 1 : -1;
    if (left->samples != right->samples)
        return left->samples < right->samples ? 1 : -1;
    return image_index(left->image) < image_index(right->image) ? -1 : 1;
}

static void add_file_row(struct text *out, const struct survey *survey, const struct image_use *use)
{
    if (survey->trace_has_flow) {
        text_add_unsigned(out, use->instructions, COUNT_WIDTH);
        text_add_unsigned(out, use->gaps, GAPS_WIDTH);
    }
    if (survey->samples)
        text_add_unsigned(out, use->samples, SAMPLES_WIDTH);
    uint64_t all = use->instructions + use->samples;
    if (all)
        add_share(out, all - use->unnamed_instructions - use->unnamed_samples, all, SHARE_WIDTH);
    else
        text_add_name(out, "-", SHARE_WIDTH);
    size_t symbol_count;
    image_symbols(use->image, &symbol_count);
    text_printf(out, "  %-9s%-9s", image_code_problem(use->image) ? "missing" : "found",
                image_is_stripped(use->image) ? "stripped"
                : symbol_count                ? "found"
                                              : "missing");
    text_add_name(out, image_kind(use->image) == IMAGE_JIT ? "[JIT code]" : image_name(use->image), 0);
    text_add_char(out, '\n');
}

static bool has_row(const struct image_use *use)
{
    return use->samples || use->gaps ||
           (image_kind(use->image) != IMAGE_ANONYMOUS &&
            (use->instructions || !image_has_saved_code(use->image)));
}

/* The functions of jitdump files, each an image of its own, share a row. */
static void add_files(struct text *out, const struct survey *survey)
{
    VEC(struct image_use) uses = {0};
    struct image_use jit = {0};
    vec_for_each (use, &survey->images) {
        if (use->image && image_kind(use->image) == IMAGE_JIT) {
            jit.image = use->image;
            jit.instructions += use->instructions;
            jit.unnamed_instructions += use->unnamed_instructions;
            jit.unnamed_samples += use->unnamed_samples;
            jit.gaps += use->gaps;
            jit.samples += use->samples;
        } else if (use->image && has_row(use)) {
            vec_push(&uses, *use);
        }
    }
    if (jit.image)
        vec_push(&uses, jit);
    vec_sort(&uses, compare_uses);
    if (uses.count)
        text_printf(out, "\n%s%s   Named  Code     Symbols  File\n",
                    survey->trace_has_flow ? "Instructions    Gaps" : "",
                    survey->samples ? "   Samples" : "");
    vec_for_each (use, &uses)
        add_file_row(out, survey, use);
    vec_free(&uses);
}

void report_contents(const struct survey *survey, const struct recording *recording, struct text *out)
{
    add_summary(out, survey, recording);
    add_files(out, survey);
}
