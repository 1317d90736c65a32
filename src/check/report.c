#include "check/report.h"

#include "perfdata/features.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 11,
    COUNT_WIDTH = 12,
};

static void add_label(struct text *out, const char *label)
{
    text_add_name(out, label, -LABEL_WIDTH);
}

/* Adds "1 gap" or "2 gaps". */
static void add_count(struct text *out, uint64_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    text_printf(out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : ending);
}

static void add_seconds(struct text *out, uint64_t nanoseconds)
{
    text_printf(out, "%" PRIu64 ".%09" PRIu64, nanoseconds / NSEC_PER_SEC, nanoseconds % NSEC_PER_SEC);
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
        text_add_string(out, ", ");
        add_count(out, survey->event_samples.items[i], "sample");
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
    add_count(out, survey->trace_size, "byte");
    text_add_char(out, '\n');
    add_label(out, "Decoded");
    add_count(out, survey->instructions, "instruction");
    text_add_string(out, ", ");
    add_count(out, survey->gap_count, "gap");
    text_add_char(out, '\n');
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
        uint64_t tenths = named * 1000 / survey->samples;
        add_label(out, "Named");
        text_printf(out, "%" PRIu64 " of ", named);
        add_count(out, survey->samples, "sample");
        text_printf(out, " (%" PRIu64 ".%" PRIu64 "%%)\n", tenths / 10, tenths % 10);
    }
    add_trace(out, survey);
}

static int compare_uses(const void *a, const void *b)
{
    const struct image_use *left = a, *right = b;
    if (left->instructions != right->instructions)
        return left->instructions < right->instructions ? 1 : -1;
    if (left->samples != right->samples)
        return left->samples < right->samples ? 1 : -1;
    return image_index(left->image) < image_index(right->image) ? -1 : 1;
}

static void add_file_row(struct text *out, const struct image_use *use, const char *name)
{
    size_t symbol_count;
    image_symbols(use->image, &symbol_count);
    text_add_unsigned(out, use->instructions, COUNT_WIDTH);
    text_add_unsigned(out, use->samples, COUNT_WIDTH);
    text_add_unsigned(out, use->unnamed_samples, COUNT_WIDTH);
    text_printf(out, "  %-9s%-9s", image_code_problem(use->image) ? "missing" : "found",
                symbol_count ? "found" : "missing");
    text_add_name(out, name, 0);
    text_add_char(out, '\n');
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
            jit.samples += use->samples;
        } else if (use->image && (image_kind(use->image) != IMAGE_ANONYMOUS || use->samples)) {
            vec_push(&uses, *use);
        }
    }
    if (jit.image)
        vec_push(&uses, jit);
    vec_sort(&uses, compare_uses);
    if (uses.count)
        text_add_string(out, "\nInstructions     Samples     Unnamed  Code     Symbols  File\n");
    vec_for_each (use, &uses)
        add_file_row(out, use, use->image == jit.image ? "[JIT code]" : image_name(use->image));
    vec_free(&uses);
}

/* The list of problems. */
struct problems {
    struct text text;
    size_t count;
    struct strmap told; /* the warnings that an entry has given in full */
};

/* Adds "- COUNT NOUNs WHAT: EXPLANATION", or only the explanation if there is no noun. */
static void add_problem(struct problems *problems, uint64_t count, const char *noun, const char *what,
                        const char *explanation)
{
    if (!count)
        return;
    problems->count++;
    strmap_put(&problems->told, explanation, problems);
    text_add_string(&problems->text, "- ");
    if (noun) {
        add_count(&problems->text, count, noun);
        text_printf(&problems->text, "%s: ", what);
    }
    text_add_name(&problems->text, explanation, 0);
    text_add_char(&problems->text, '\n');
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

static void add_unnamed_samples(struct problems *problems, const struct image_use *use, struct arena *arena)
{
    const char *problem = image_symbol_problem(use->image);
    if (!problem && use->unnamed_samples) {
        CLEANUP(text_free) struct text text = {0};
        text_printf(&text, "%s has no symbol at their addresses", image_name(use->image));
        if (image_kind(use->image) == IMAGE_PROGRAM)
            text_add_string(&text, "; if it is stripped, install its debug package or set DEBUGINFOD_URLS");
        problem = arena_strdup(arena, text_string(&text));
    }
    add_problem(problems, use->unnamed_samples, "sample", " without a name", problem);
}

static void add_losses(struct problems *problems, const struct survey *survey)
{
    add_problem(problems, survey->truncated_buffers, "trace buffer", " filled up, and trace data was lost",
                "record with a larger AUX buffer ('perf record -m,128M'), or trace less with --filter");
    add_problem(
        problems, survey->throttles, "pause", " in sampling",
        "the kernel throttled the event; lower the frequency, or raise kernel.perf_event_max_sample_rate");
    add_problem(problems, survey->unmapped_samples, "sample", " outside every mapping",
                "the records of their mappings were lost, or the kernel's addresses were hidden from the "
                "user who recorded (kernel.kptr_restrict)");
}

/* The pipeline sums up the gaps for other commands; here they are told in full. */
static bool is_summary(const char *note)
{
    return strncmp(note, "the trace has ", strlen("the trace has ")) == 0 && strstr(note, " gap");
}

size_t report_survey(const struct survey *survey, const struct recording *recording, struct notes *notes,
                     struct text *out)
{
    add_summary(out, survey, recording);
    add_files(out, survey);

    struct problems problems = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    if (survey->trace_error)
        add_problem(&problems, 1, NULL, NULL, survey->trace_error->message);
    vec_for_each (cause, &survey->gap_causes) {
        add_problem(&problems, cause->count, "gap", "", cause->text);
        add_gap_places(&problems.text, cause);
    }
    vec_for_each (use, &survey->images)
        if (use->image)
            add_unnamed_samples(&problems, use, &arena);
    add_losses(&problems, survey);
    size_t note_count;
    const char *const *list = notes_list(notes, &note_count);
    for (size_t i = 0; i < note_count; i++)
        if (!strmap_get(&problems.told, list[i]) && !is_summary(list[i]))
            add_problem(&problems, 1, NULL, NULL, list[i]);

    text_add_string(out, problems.count ? "\nProblems\n" : "\nNo problems.\n");
    text_add(out, problems.text.data, problems.text.size);
    text_free(&problems.text);
    strmap_free(&problems.told);
    return problems.count;
}
