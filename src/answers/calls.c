#include "answers/calls.h"

#include "answers/call_tables.h"
#include "answers/explain.h"
#include "answers/phrases.h"
#include "base/json.h"
#include "check/words.h"
#include "export/writers.h"
#include "perfdata/features.h"

enum {
    SLOWEST_BY_DEFAULT = 3,
};

struct calls_answer {
    const struct calls_question *question;
    const struct session *session;
    struct call_census census;
    VEC(const struct chosen_call *) listed; /* the slowest, and then the slowest of the cut ones */
    size_t complete_count;                  /* among those */
    struct explainer *explainer;            /* or NULL */
    bool by_instructions;
    struct output *output;
    struct text out;
};

static int compare_calls(const void *a, const void *b, void *context)
{
    const struct calls_answer *answer = context;
    const struct chosen_call *left = *(const struct chosen_call *const *)a,
                             *right = *(const struct chosen_call *const *)b;
    if (left->is_cut != right->is_cut)
        return left->is_cut - right->is_cut;
    int order = compare_call_costs(&answer->census, answer->by_instructions, left->cost, right->cost);
    return order ? order : COMPARE(left->number, right->number);
}

/* Sorts the list, and leaves MOST of the complete calls and as many of the cut ones. */
static void trim_list(struct calls_answer *answer, uint64_t most)
{
    const struct chosen_call **calls = answer->listed.items;
    if (!calls)
        return;
    qsort_r(calls, answer->listed.count, sizeof(*calls), compare_calls, answer);
    size_t kept = 0, counts[2] = {0};
    for (size_t i = 0; i < answer->listed.count; i++)
        if (counts[calls[i]->is_cut]++ < most)
            calls[kept++] = calls[i];
    answer->listed.count = kept;
    answer->complete_count = MIN(counts[0], most);
}

static void choose_slowest(struct calls_answer *answer, uint64_t most)
{
    answer->by_instructions = ranks_by_instructions(&answer->census);
    vec_for_each (call, &answer->census.calls) {
        if (call->passes)
            vec_push(&answer->listed, call);
        if (answer->listed.count > 4 * most + 16)
            trim_list(answer, most);
    }
    trim_list(answer, most);
}

static struct error *explain(struct calls_answer *answer, const struct query *query)
{
    void (*const passes[])(struct explainer *, struct trace_reader *) = {explainer_learn_paths,
                                                                         explainer_follow_calls};
    answer->explainer = explainer_create(&answer->census, answer->listed.items, answer->complete_count);
    struct error *error = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(passes) && !error; i++) {
        struct trace_reader reader;
        error = trace_reader_open(&reader, answer->session, query, "calls");
        if (!error)
            passes[i](answer->explainer, &reader);
        error_free(trace_reader_close(&reader)); /* the first pass has met it too */
    }
    return error;
}

static void write_object(struct calls_answer *answer, const struct chosen_call *call)
{
    struct call_census *census = &answer->census;
    struct text *out = &answer->out;
    struct place place = census_function(census, call->step)->place;
    text_printf(out, "{\"type\":\"call\",\"number\":%" PRIu64, call->number);
    if (place.symbol) {
        text_add_string(out, ",\"sym\":");
        json_add_string(out, symbol_name(place.symbol));
    }
    text_add_string(out, ",\"dso\":");
    json_add_string(out, mapping_name(place.mapping));
    text_add_string(out, ",\"comm\":");
    json_add_string(out, call->task->comm);
    text_printf(out, ",\"pid\":%" PRId32 ",\"tid\":%" PRId32, call->task->pid, call->task->tid);
    if (census->has_times)
        text_printf(out, ",\"start\":\"%" PRIu64 "\"", call->start);
    if (call->cost.time)
        text_printf(out, ",\"duration\":%" PRIu64, call->cost.time);
    if (call->cost.time && census->has_switches)
        text_printf(out, ",\"off_cpu\":%" PRIu64, census_time_off_cpu(census, call));
    text_printf(out, ",\"instructions\":%" PRIu64 "%s%s", call->cost.instructions,
                clock_can_time(census->tick, call->cost.time) ? "" : ",\"coarse\":true",
                call->is_cut ? ",\"cut\":true" : "");
    if (answer->explainer && !call->is_cut) {
        CLEANUP(text_free) struct text phrase = {0};
        explainer_say(answer->explainer, call, &phrase);
        text_add_string(out, ",\"explanation\":");
        json_add_string(out, text_string(&phrase));
    }
    text_add_string(out, "}\n");
}

static void write_line(struct calls_answer *answer, const struct chosen_call *call)
{
    const struct call_census *census = &answer->census;
    struct text *out = &answer->out;
    size_t start = out->size;
    text_printf(out, "#%" PRIu64 "  ", call->number);
    ptrdiff_t indent = (ptrdiff_t)(out->size - start);
    if (census->tick) {
        say_time(out, census->tick, call->cost.time, 0);
        text_add_string(out, "  ");
    }
    say_instructions(out, call->cost.instructions);
    if (census->has_times) {
        text_add_string(out, "  at ");
        add_seconds(out, call->start);
    }
    text_printf(out, "  thread %" PRId32, call->task->tid);
    uint64_t away = census_time_off_cpu(census, call);
    if (away) {
        text_add_string(out, "  off the CPU for ");
        say_duration(out, away);
    }
    text_add_string(out, call->is_cut ? "  (cut)\n" : "\n");
    if (answer->explainer && !call->is_cut) {
        text_fill(out, ' ', indent);
        explainer_say(answer->explainer, call, out);
        text_add_char(out, '\n');
    }
}

static bool write_call(struct calls_answer *answer, const struct chosen_call *call)
{
    (answer->question->as_jsonl ? write_object : write_line)(answer, call);
    return !output_is_due(&answer->out) || output_flush(answer->output, &answer->out);
}

static void write_answer(struct calls_answer *answer, bool lists_slowest)
{
    const struct calls_question *question = answer->question;
    struct call_census *census = &answer->census;
    if (question->as_jsonl) {
        const char *arch = recording_features(answer->session->setup.recording)->arch;
        jsonl_write_header(arch ? arch_find(arch) : arch_host(), &answer->out);
    } else if (!question->function) {
        write_function_table(census, &answer->out);
    } else {
        write_headline(census, question->function, &answer->out);
        if (!question->slowest && !question->explains) {
            write_call_details(census, &answer->out);
            text_add_string(&answer->out, "\nSlowest\n");
        }
    }
    for (size_t i = 0; i < (lists_slowest ? answer->listed.count : census->calls.count); i++) {
        const struct chosen_call *call = lists_slowest ? answer->listed.items[i] : &census->calls.items[i];
        if (call->passes && !write_call(answer, call))
            break;
    }
    output_flush(answer->output, &answer->out);
}

static struct error *check_for_calls(const struct calls_answer *answer)
{
    const struct call_census *census = &answer->census;
    uint64_t count = census->chosen.times.count + census->chosen.cut;
    vec_for_each (function, &census->functions)
        count += (*function)->figures.times.count + (*function)->figures.cut;
    if (count)
        return NULL;
    const char *name = recording_name(answer->session->setup.recording),
               *function = answer->question->function;
    if (census->calls.count || (!function && census->functions.count))
        return error_new(ERROR_USAGE, "%s: no call passes the filters", name);
    if (!function)
        return error_advise(error_new(ERROR_USAGE, "%s: the trace has no calls", name),
                            "'retread check' tells how much of it decodes");
    return no_call_error(name, function, census->names);
}

/* Without a function, all calls are chosen, and each is numbered among those of its own function. */
static void renumber(struct call_census *census)
{
    vec_for_each (call, &census->calls)
        call->number = ++census_function(census, call->step)->numbered;
}

static struct error *respond(struct calls_answer *answer, const struct query *query)
{
    const struct calls_question *question = answer->question;
    struct error *error = check_for_calls(answer);
    if (error)
        return error;
    if (!question->function)
        renumber(&answer->census);
    bool lists_slowest = question->slowest || question->explains || !question->as_jsonl;
    if (lists_slowest)
        choose_slowest(answer, question->slowest    ? question->slowest
                               : question->explains ? 1
                                                    : SLOWEST_BY_DEFAULT);
    if (question->explains && (error = explain(answer, query)))
        return error;
    question->before_output(question->context);
    write_answer(answer, lists_slowest);
    return output_error(answer->output);
}

struct error *answer_calls(const struct calls_question *question, const struct session *session,
                           const struct query *query, struct output *output)
{
    struct calls_answer answer = {question,
                                  session,
                                  {question->filter, .keeps_all = question->as_jsonl && !question->function},
                                  .output = output};
    struct trace_reader reader;
    struct error *error = trace_reader_open(&reader, session, query, "calls");
    if (!error)
        error = name_filter_create("FUNCTION", question->function, NAMES_OF_FUNCTIONS, &answer.census.names);
    if (!error && question->function)
        name_filter_add_whole(answer.census.names, question->function);
    if (!error)
        census_take(&answer.census, &reader);
    struct error *damage = trace_reader_close(&reader);
    error = error_first(damage, error ? error : respond(&answer, query));
    explainer_destroy(answer.explainer);
    name_filter_destroy(answer.census.names);
    census_free(&answer.census);
    vec_free(&answer.listed);
    text_free(&answer.out);
    return error;
}
