#include "answers/diff.h"

#include "answers/phrases.h"
#include "answers/route_counts.h"
#include "base/pool.h"

#include <inttypes.h>

enum {
    FRAMES_SHOWN = 32,
    FUNCTIONS_SHOWN = 10,
};

struct thread_pair {
    size_t number; /* in order of creation, from 1 */
    struct thread_route *threads[2];
    const struct landing *landings[2]; /* the first that differ; NULL for a route that has ended */
    size_t side;                       /* of the one that got least far before those */
};

struct comparison {
    const struct diff_question *question;
    struct route routes[2];
    struct query queries[2];
    VEC(struct thread_pair) parted;
    size_t thread_counts[2];
};

static const char *name_of(const struct comparison *comparison, size_t side)
{
    return recording_name(comparison->routes[side].session->setup.recording);
}

struct side_job {
    struct job job;
    struct error *(*read)(struct route *route);
    struct route *route;
    struct error *error;
};

static void read_side(struct job *job, UNUSED unsigned thread)
{
    struct side_job *side = CONTAINER_OF(job, struct side_job, job);
    side->error = side->read(side->route);
}

/*
 * One thread follows each recording, so reading both AT_ONCE, each with half of the threads, keeps more of
 * them busy. Stores what READ returns for each in ERRORS.
 */
static void read_sides(struct comparison *comparison, struct error *(*read)(struct route *route),
                       bool at_once, struct error *errors[static 2])
{
    const unsigned jobs = query_jobs(comparison->question->query);
    at_once &= jobs > 1;
    struct pool *pool = pool_create(at_once ? 2 : 1);
    struct side_job sides[2];
    for (unsigned side = 0; side < 2; side++) {
        struct query *query = &comparison->queries[side];
        *query = *comparison->question->query;
        query->wants_runs = true;
        query->jobs = at_once ? (jobs + side) / 2 : jobs;
        query->progress = at_once && side ? NULL : query->progress;
        sides[side] = (struct side_job){{read_side}, read, &comparison->routes[side]};
        pool_submit(pool, &sides[side].job);
    }
    for (size_t side = 0; side < 2; side++) {
        pool_wait(pool, &sides[side].job);
        errors[side] = sides[side].error;
    }
    pool_destroy(pool);
}

static uint64_t trace_size(const struct session *session)
{
    return session->source ? trace_source_size(session->source) : 0;
}

static struct error *count_threads(struct comparison *comparison, size_t side)
{
    const struct diff_question *question = comparison->question;
    const struct route *route = &comparison->routes[side];
    vec_for_each (thread, &route->threads)
        comparison->thread_counts[side] += (*thread)->task != NULL;
    if (comparison->thread_counts[side])
        return NULL;
    if (!route->from)
        return error_advise(
            error_new(ERROR_USAGE, "%s: there is no instruction to compare", name_of(comparison, side)),
            "'retread check' tells what the trace holds");
    char *guess = name_filter_suggest(route->from);
    struct error *error = error_advise(
        error_new(ERROR_USAGE, "%s: no thread ran '%s'", name_of(comparison, side), question->from), "%s",
        guess ? guess : "'retread calls' lists the functions that were called");
    free(guess);
    return error;
}

static struct error *survey(struct comparison *comparison)
{
    const struct diff_question *question = comparison->question;
    for (size_t side = 0; side < 2; side++) {
        struct route *route = &comparison->routes[side];
        *route = (struct route){question->sessions[side], &comparison->queries[side]};
        struct error *error = name_filter_create("--from", question->from, NAMES_OF_FUNCTIONS, &route->from);
        if (error)
            return error;
        if (route->from)
            name_filter_add_whole(route->from, question->from);
    }
    /* Once a much shorter trace has been read, its threads would be idle. */
    const uint64_t a = trace_size(question->sessions[0]), b = trace_size(question->sessions[1]);
    struct error *errors[2];
    read_sides(comparison, route_survey, MIN(a, b) > MAX(a, b) / 4 * 3, errors);
    for (size_t side = 0; side < 2; side++)
        errors[side] = errors[side] ? errors[side] : count_threads(comparison, side);
    return error_first(errors[0], errors[1]);
}

static struct thread_route *next_thread(const struct route *route, size_t *index)
{
    while (*index < route->threads.count && !route->threads.items[*index]->task)
        ++*index;
    return *index < route->threads.count ? route->threads.items[(*index)++] : NULL;
}

/* Asks each pair that differs for the first window in which it does. */
static void pair_threads(struct comparison *comparison)
{
    size_t indexes[2] = {0};
    for (size_t number = 1;; number++) {
        struct thread_route *a = next_thread(&comparison->routes[0], &indexes[0]),
                            *b = next_thread(&comparison->routes[1], &indexes[1]);
        if (!a || !b)
            return;
        if (a->whole.hash == b->whole.hash && a->whole.instructions == b->whole.instructions &&
            a->stray == b->stray)
            continue;
        size_t window = 0;
        while (window < MIN(a->hashes.count, b->hashes.count) &&
               a->hashes.items[window] == b->hashes.items[window])
            window++;
        a->wants_window = b->wants_window = true;
        a->window = b->window = window;
        vec_push(&comparison->parted, (struct thread_pair){number, {a, b}});
    }
}

static uint64_t instructions_before(const struct thread_pair *pair, size_t side)
{
    return pair->landings[side] ? pair->landings[side]->instructions
                                : pair->threads[side]->whole.instructions;
}

/* Asks for the stack at the last instruction that both ran. A fault or a signal makes that no branch. */
static void find_parting(struct thread_pair *pair)
{
    struct thread_route *a = pair->threads[0], *b = pair->threads[1];
    size_t same = 0;
    while (same < MIN(a->landings.count, b->landings.count) &&
           a->landings.items[same].key == b->landings.items[same].key)
        same++;
    pair->landings[0] = same < a->landings.count ? &a->landings.items[same] : NULL;
    pair->landings[1] = same < b->landings.count ? &b->landings.items[same] : NULL;
    size_t side = pair->side = instructions_before(pair, 1) < instructions_before(pair, 0);
    struct thread_route *thread = pair->threads[side];
    thread->wanted_branch = pair->landings[side] ? pair->landings[side]->branch : thread->whole.latest;
    thread->wanted_instructions = instructions_before(pair, side);
}

static bool has_gap(const struct thread_pair *pair, size_t side)
{
    const struct thread_progress *whole = &pair->threads[side]->whole;
    return pair->landings[side] ? pair->landings[side]->follows_gap : whole->has_gap || whole->has_lost;
}

static void write_branch(const struct comparison *comparison, const struct thread_route *thread,
                         struct text *out)
{
    const struct trace_setup *setup = &comparison->routes[0].session->setup;
    const struct block *block = step_block(thread->wanted_branch);
    struct place place = branch_place(thread->wanted_branch);
    struct disassembler *disassembler = disassembler_create(comparison->question->syntax, setup->warnings);
    text_printf(out, ", at execution %" PRIu64 " of\n  ", thread->executions);
    say_line(out, place);
    text_add_char(out, '\n');
    say_instruction(out, disassembler, thread->branch_task, place, block->isa, block_last_instruction(block));
    disassembler_destroy(disassembler);
}

static void write_way(const struct thread_pair *pair, size_t side, struct text *out)
{
    const struct landing *landing = pair->landings[side];
    const struct thread_route *thread = pair->threads[side], *shorter = pair->threads[pair->side];
    step_t common = shorter->wanted_branch;
    bool runs_on = common && instructions_before(pair, side) > shorter->wanted_instructions;
    text_printf(out, "%c %s", "AB"[side], has_gap(pair, side) ? "has had a gap in its trace, and " : "");
    if (!runs_on && !landing) {
        text_printf(out, thread->stray ? "goes to the unmapped address 0x%" PRIx64 "\n" : "ends there\n",
                    thread->stray);
        return;
    }
    struct place place = runs_on ? function_place(step_mapping(common), step_end(common))
                                 : function_place(step_mapping(landing->step), step_address(landing->step));
    text_add_string(out, "goes to ");
    say_offset(out, place);
    if (!common || image_identity(place.mapping->image) != image_identity(step_mapping(common)->image))
        say_file(out, place);
    struct source_line source;
    if (place_source(&place, &source) && source.line) {
        text_add_string(out, " at ");
        say_line(out, place);
    }
    text_add_char(out, '\n');
}

static void write_pair(const struct comparison *comparison, const struct thread_pair *pair, struct text *out)
{
    const struct thread_route *thread = pair->threads[pair->side];
    text_printf(out, "\nThread %zu (", pair->number);
    text_add_name(out, thread->task->comm, 0);
    text_printf(out, "; %" PRId32 " in A, %" PRId32 " in B) %s after ", pair->threads[0]->task->tid,
                pair->threads[1]->task->tid,
                has_gap(pair, 0) || has_gap(pair, 1) ? "cannot be compared" : "parts");
    say_instructions(out, thread->wanted_instructions);
    if (thread->branch_task)
        write_branch(comparison, thread, out);
    else
        text_add_char(out, '\n');
    write_way(pair, 0, out);
    write_way(pair, 1, out);
    if (!thread->branch_task)
        return;
    text_add_string(out, "Call stack:\n");
    say_stack(out, &(struct stack_view){comparison->routes[pair->side].session->setup.machine,
                                        thread->branch_task, branch_place(thread->wanted_branch),
                                        thread->frames.items, thread->frames.count, FRAMES_SHOWN});
}

static struct error *write_differences(const struct comparison *comparison, struct text *out)
{
    const size_t *counts = comparison->thread_counts;
    if (!comparison->parted.count && counts[0] == counts[1])
        return NULL;
    for (size_t side = 0; side < 2; side++) {
        text_printf(out, "%c: ", "AB"[side]);
        text_add_name(out, name_of(comparison, side), 0);
        text_add_char(out, '\n');
    }
    bool is_certain = counts[0] != counts[1];
    vec_for_each (pair, &comparison->parted) {
        write_pair(comparison, pair, out);
        is_certain |= !has_gap(pair, 0) && !has_gap(pair, 1);
    }
    if (counts[0] != counts[1])
        text_printf(out, "\nThe number of threads is %zu in A and %zu in B.\n", counts[0], counts[1]);
    write_count_changes(comparison->routes, FUNCTIONS_SHOWN, out);
    return is_certain
               ? NULL
               : error_advise(error_new(ERROR_DAMAGED, "%s and %s are the same up to a gap in the trace",
                                        name_of(comparison, 0), name_of(comparison, 1)),
                              "'retread check' tells how to mend it, and --from starts after it");
}

static struct error *compare(struct comparison *comparison, struct text *out)
{
    struct error *error, *errors[2];
    if ((error = survey(comparison)) || (error = check_builds(comparison->routes)))
        return error;
    pair_threads(comparison);
    read_sides(comparison, route_fetch_windows, true, errors);
    if ((error = error_first(errors[0], errors[1])))
        return error;
    vec_for_each (pair, &comparison->parted)
        find_parting(pair);
    read_sides(comparison, route_fetch_stacks, false, errors);
    error = error_first(errors[0], errors[1]);
    return error ? error : write_differences(comparison, out);
}

struct error *answer_diff(const struct diff_question *question, struct text *out)
{
    struct comparison comparison = {question};
    struct error *error = compare(&comparison, out);
    for (size_t side = 0; side < 2; side++) {
        name_filter_destroy(comparison.routes[side].from);
        route_free(&comparison.routes[side]);
    }
    vec_free(&comparison.parted);
    return error;
}
