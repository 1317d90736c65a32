#include "answers/route.h"

#include "answers/phrases.h"
#include "flow/thread_stacks.h"

#include <limits.h>

enum route_job {
    JOB_SURVEY,
    JOB_WINDOWS,
    JOB_STACKS,
};

struct route_pass {
    struct route *route;
    enum route_job job;
    size_t wanted; /* how many threads still lack something */
    struct thread_stacks stacks;
    struct hashmap by_thread;
    size_t thread_count;
};

uint64_t image_identity(struct image *image)
{
    struct bytes id = image_build_id(image);
    const char *name = image_short_name(image);
    return id.size ? hash_bytes(id.data, id.size) : hash_bytes(name, strlen(name));
}

/* Every pass meets the threads in the same order. */
static struct thread_route *thread_of(struct route_pass *pass, int32_t tid, int32_t cpu)
{
    struct thread_route *thread = hashmap_get(&pass->by_thread, thread_key(tid, cpu));
    if (LIKELY(thread))
        return thread;
    if (pass->thread_count == pass->route->threads.count)
        vec_push(&pass->route->threads, xcalloc(1, sizeof(*thread)));
    thread = pass->route->threads.items[pass->thread_count++];
    thread->now = (struct thread_progress){.has_started = !pass->route->from, .has_branched = true};
    thread->has_exited = false;
    hashmap_put(&pass->by_thread, thread_key(tid, cpu), thread);
    return thread;
}

/* Interrupts make any two runs part in the kernel, so it is compared only if nothing else was traced. */
static NOINLINE void learn_block(struct route *route, struct route_block *block, step_t step)
{
    const struct event *traced = route->session->source->traced_event;
    struct place place = function_place(step_mapping(step), step_address(step));
    struct image *image = place.mapping->image;
    block->step = step;
    block->key = hash_u64(image_identity(image) + mapping_position(place.mapping, place.address)) << CHAR_BIT;
    block->is_left_out = place.mapping->kernel && !(traced && traced->attr.exclude_user);
    block->starts = route->from && place.symbol && function_has_name(image, place.symbol, route->from);
    vec_reach(&route->tallies, step_block_id(step));
    if (!block->is_left_out && step_block(step)->exit != EXIT_FALL)
        route->tallies.items[step_block_id(step)].key_and_length = block->key + step_block(step)->count;
}

/* Each landing waits for the one before, so this has no multiplication that takes longer than an addition. */
static uint64_t add_landing(uint64_t hash, uint64_t key)
{
    return (hash << 23 | hash >> 41) * 9 + key;
}

/*
 * Surveys the steps after FIRST for as long as that takes nothing but counting, and returns the last of them.
 * NOW has taken in FIRST, which ends in a branch.
 */
static NOINLINE size_t survey_plain_steps(const struct route *route, struct thread_progress *now,
                                          const struct run *run, size_t first)
{
    struct block_tally *blocks = route->tallies.items;
    const step_t *steps = run->steps;
    const size_t known = route->tallies.count, room = WINDOW_LANDINGS - 1 - now->landings % WINDOW_LANDINGS,
                 last = MIN(run->count - 1, first + room);
    uint64_t hash = now->hash, instructions = 0;
    size_t done = first;
#pragma GCC unroll 4
    for (; done < last; done++) {
        const uint32_t id = step_block_id(steps[done + 1]);
        if (UNLIKELY(id >= known || !blocks[id].key_and_length))
            break;
        hash = add_landing(hash, blocks[id].key_and_length & ~(uint64_t)UINT8_MAX);
        instructions += (uint8_t)blocks[id].key_and_length;
        blocks[id].executions++;
    }
    now->hash = hash;
    now->landings += done - first;
    now->instructions += instructions;
    now->latest = steps[done];
    return done;
}

static ALWAYS_INLINE void land(struct route_pass *pass, enum route_job job, struct thread_route *thread,
                               struct thread_progress *now, uint64_t key, step_t step)
{
    if (job == JOB_WINDOWS && thread->wants_window && now->landings / WINDOW_LANDINGS == thread->window) {
        vec_push(&thread->landings,
                 (struct landing){key, step, now->latest, now->instructions, now->has_gap || now->has_lost});
        pass->wanted -= thread->landings.count == WINDOW_LANDINGS;
    }
    now->hash = add_landing(now->hash, key);
    now->has_gap = false;
    if (++now->landings % WINDOW_LANDINGS == 0 && job == JOB_SURVEY)
        vec_push(&thread->hashes, now->hash);
}

static void look_for_branch(struct route_pass *pass, struct thread_route *thread,
                            const struct call_stack *stack, const struct run *run,
                            const struct thread_progress *now)
{
    thread->executions += step_end(now->latest) == step_end(thread->wanted_branch);
    if (now->instructions < thread->wanted_instructions)
        return;
    vec_for_each (frame, &stack->frames)
        vec_push(&thread->frames, *frame);
    thread->branch_task = run->item->task;
    pass->wanted--;
}

static ALWAYS_INLINE void take_run(struct route_pass *pass, enum route_job job, const struct run *run)
{
    struct route *route = pass->route;
    struct thread_route *thread = thread_of(pass, run->item->task->tid, run->item->cpu);
    struct call_stack *stack = job == JOB_STACKS ? thread_stacks_enter(&pass->stacks, run) : NULL;
    struct thread_progress now = thread->now;
    for (size_t i = 0; i < run->count; i++) {
        step_t step = run->steps[i];
        vec_reach(&route->blocks, step_block_id(step));
        struct route_block *block = &route->blocks.items[step_block_id(step)];
        if (UNLIKELY(!block->step))
            learn_block(route, block, step);
        if (!block->is_left_out && (now.has_started |= block->starts)) {
            if (now.has_branched || step_address(step) != step_end(now.latest))
                land(pass, job, thread, &now, block->key, step);
            now.has_branched = step_block(step)->exit != EXIT_FALL;
            now.instructions += step_block(step)->count;
            now.latest = step;
            route->tallies.items[step_block_id(step)].executions += job == JOB_SURVEY;
            if (job == JOB_SURVEY && now.has_branched && !now.has_gap)
                i = survey_plain_steps(route, &now, run, i);
            now.next_address = i + 1 == run->count ? run->item->run.next_address : 0;
            if (stack && thread->wanted_branch && !thread->branch_task)
                look_for_branch(pass, thread, stack, run, &now);
        }
        if (stack)
            thread_stacks_step(&pass->stacks, stack, run, i);
    }
    if (job == JOB_SURVEY && now.landings)
        thread->task = run->item->task;
    thread->now = now;
}

static void take_item(struct route_pass *pass, const struct flow_batch *batch, const struct flow_item *item)
{
    if (item->kind == FLOW_RUN) {
        const struct run run = {item, batch->steps.items + item->run.first, item->run.count};
        if (run.count && pass->job == JOB_SURVEY)
            take_run(pass, JOB_SURVEY, &run);
        else if (run.count)
            take_run(pass, pass->job, &run);
        return;
    }
    if (pass->job == JOB_STACKS)
        thread_stacks_event(&pass->stacks, item);
    if (!item_loses_flow(item))
        return;
    /* A gap that names no thread may be in any. */
    bool is_anonymous = !item->task || item->task->tid == -1;
    const struct thread_route *own = is_anonymous ? NULL : thread_of(pass, item->task->tid, item->cpu);
    map_for_each (slot, &pass->by_thread) {
        struct thread_route *thread = slot->value;
        if ((is_anonymous || thread == own) && thread->now.has_started) {
            thread->now.has_gap = thread->now.has_branched = true;
            thread->now.has_lost |= item->event->reason->kind != GAP_NO_CODE;
        }
    }
}

static void take_record(struct route_pass *pass, const struct record *record)
{
    if (pass->job == JOB_STACKS)
        thread_stacks_record(&pass->stacks, record);
    if (record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
        return;
    struct task_record task = record_task(record);
    if (task.tid <= 0)
        return;
    if (record->type == PERF_RECORD_EXIT) {
        thread_of(pass, task.tid, -1)->has_exited = true;
        return;
    }
    if (task.parent_tid > 0)
        thread_of(pass, task.parent_tid, -1);
    if (thread_of(pass, task.tid, -1)->has_exited) {
        hashmap_remove(&pass->by_thread, thread_key(task.tid, -1));
        thread_of(pass, task.tid, -1);
    }
}

static struct error *read_route(struct route *route, enum route_job job, size_t wanted)
{
    if (!wanted)
        return NULL;
    struct route_pass pass = {route, job, wanted};
    struct trace_reader reader;
    struct error *error = trace_reader_open(&reader, route->session, route->query, "diff");
    if (!error) {
        thread_stacks_init(&pass.stacks, reader.decoding, 0);
        while (pass.wanted && trace_reader_next(&reader)) {
            if (reader.record)
                take_record(&pass, reader.record);
            else
                take_item(&pass, reader.batch, reader.item);
        }
        thread_stacks_free(&pass.stacks);
        hashmap_free(&pass.by_thread);
    }
    return error_first(error, trace_reader_close(&reader));
}

struct error *route_survey(struct route *route)
{
    struct error *error = read_route(route, JOB_SURVEY, 1);
    vec_for_each (each, &route->threads) {
        struct thread_route *thread = *each;
        thread->whole = thread->now;
        if (thread->task &&
            !machine_mapping(route->session->setup.machine, thread->task, thread->now.next_address))
            thread->stray = thread->now.next_address;
        thread->whole.has_gap &= !thread->stray;
    }
    return error;
}

struct error *route_fetch_windows(struct route *route)
{
    size_t wanted = 0;
    vec_for_each (thread, &route->threads)
        wanted += (*thread)->wants_window;
    return read_route(route, JOB_WINDOWS, wanted);
}

struct error *route_fetch_stacks(struct route *route)
{
    size_t wanted = 0;
    vec_for_each (thread, &route->threads)
        wanted += (*thread)->wanted_branch != 0;
    return read_route(route, JOB_STACKS, wanted);
}

void route_free(struct route *route)
{
    vec_for_each (thread, &route->threads) {
        vec_free(&(*thread)->hashes);
        vec_free(&(*thread)->landings);
        vec_free(&(*thread)->frames);
        free(*thread);
    }
    vec_free(&route->threads);
    vec_free(&route->blocks);
    vec_free(&route->tallies);
}
