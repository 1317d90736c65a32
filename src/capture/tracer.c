#ifdef __x86_64__
#include "capture/tracer.h"

#include "base/clock.h"
#include "capture/reports.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    /* In instructions. A turn ends with a step, at which signals arrive. */
    TURN_ALONE = 30000,
    TURN_AMONG_OTHERS = 2000, /* a thread may spend it all waiting for another */
    STOP_COST = 100,

    STOPS_PER_ADVANCE = 100,
    FREE_TURN_NS = 1000000,
    NAP_NS = 50000,
};

static bool is_ready(const struct tracee *tracee, bool free)
{
    return tracee->state == TRACEE_READY && (tracee->mode == MODE_FREE) == free;
}

static void take_all_reports(struct tracee_family *family)
{
    /* waitpid() favours some tracees, so a busy one could hide for ever that another's system call is over.
     */
    while (family->tracees.count > 1 && family_take_report(family, WNOHANG))
        continue;
}

static struct tracee *start_turn(struct tracer *tracer)
{
    struct tracee_family *family = tracer->family;
    emulator_forget(&family->tools.emulator);
    struct tracee *chosen = NULL;
    size_t count = family->tracees.count, first = tracer->turn + 1;
    tracer->turn_left = TURN_ALONE;
    for (size_t i = 0; i < count && tracer->turn_left == TURN_ALONE; i++) {
        struct tracee *tracee = family->tracees.items[(first + i) % count];
        if (is_ready(tracee, false) && chosen) {
            tracer->turn_left = TURN_AMONG_OTHERS;
        } else if (is_ready(tracee, false)) {
            chosen = tracee;
            tracer->turn = (first + i) % count;
        }
    }
    return chosen;
}

static bool keeps_others_waiting(const struct tracer *tracer)
{
    vec_for_each (tracee, &tracer->family->tracees)
        if (is_ready(*tracee, true) && (*tracee)->memory == tracer->held)
            return true;
    return false;
}

/* The ready tracee whose turn it is, or NULL. */
static struct tracee *choose_tracee(struct tracer *tracer)
{
    struct tracee_family *family = tracer->family;
    if (tracer->turn_left && tracer->turn < family->tracees.count &&
        is_ready(family->tracees.items[tracer->turn], false))
        return family->tracees.items[tracer->turn];
    take_all_reports(family);
    if (!tracer->turn_left && keeps_others_waiting(tracer))
        tracer->free_until = clock_ns(CLOCK_MONOTONIC) + FREE_TURN_NS;
    if (tracer->free_until && tracer->free_until <= clock_ns(CLOCK_MONOTONIC))
        tracer->free_until = 0;
    tracer->turn_left = 0;
    return tracer->free_until || family->error || family->awaited ? NULL : start_turn(tracer);
}

/* The tracer works on copies of the memory, so no other thread may be in user space meanwhile. */
static void hold_others(struct tracee_family *family, const struct tracee_memory *memory)
{
    if (memory->followed == memory->users)
        return;
    vec_for_each (slot, &family->tracees) {
        struct tracee *tracee = *slot;
        if (tracee->state == TRACEE_RUNNING && tracee->memory == memory) {
            ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
            family_await(family, tracee);
        }
    }
}

/* Returns false if it has left no stop to wait for. */
static bool give_turn(struct tracer *tracer)
{
    struct tracee_family *family = tracer->family;
    struct tracee *tracee = choose_tracee(tracer);
    tracer->held = tracee ? tracee->memory : NULL;
    if (tracee)
        hold_others(family, tracee->memory);
    if (!tracee || family->awaited)
        return true;
    uint64_t cost = tracee_advance(tracee, tracer->turn_left) + STOP_COST;
    tracer->turn_left -= MIN(cost, tracer->turn_left);
    if (tracee->state != TRACEE_READY && tracee->state != TRACEE_IN_KERNEL)
        family_await(family, tracee);
    tracer->may_sleep = page_cache_take_absence(family->tools.emulator.pages);
    return tracee->is_awaited;
}

static void let_others_run(struct tracer *tracer)
{
    vec_for_each (slot, &tracer->family->tracees) {
        struct tracee *tracee = *slot;
        if (!is_ready(tracee, true) || tracee->memory == tracer->held)
            continue;
        if (tracee->memory->has_new_code)
            trigger_plant(tracer->family->trigger, tracee);
        tracee_let_run(tracee);
    }
}

/* A page fault, or a change of the maps, can wait for the thread that handles a userfaultfd. */
static void pass_over_sleepers(struct tracee_family *family)
{
    vec_for_each (slot, &family->tracees) {
        struct tracee *tracee = *slot;
        if (tracee->is_awaited && (tracee->state == TRACEE_STEPPING || tracee->state == TRACEE_IN_KERNEL) &&
            tracee->memory->maps.may_have_userfaults && proc_is_asleep(tracee->tid))
            family_end_waiting(family, tracee);
    }
}

/* Returns false if a signal handler has run instead. */
static bool wait_for_report(struct tracer *tracer)
{
    struct tracee_family *family = tracer->family;
    tracer->may_sleep &= family->awaited != 0;
    bool polls = tracer->free_until || tracer->may_sleep;
    if (family_take_report(family, polls ? WNOHANG : 0)) {
        tracer->idle_ticks = 0;
        return true;
    }
    if (polls)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    if (polls ? tracer->may_sleep : ++tracer->idle_ticks > 1)
        pass_over_sleepers(family);
    return polls;
}

static bool is_done(const struct tracee_family *family)
{
    /* A running process is let go after the last call; a program that was started is awaited. */
    bool needs_traced = family->tools.options->pid && trigger_is_spent(family->trigger),
         alive = family->program;
    for (size_t i = 0; i < family->tracees.count && !alive; i++) {
        const struct tracee *tracee = family->tracees.items[i];
        /* Only a tracee whose parent was killed while starting it stays unclaimed. */
        alive = needs_traced ? tracee->mode == MODE_TRACED : tracee->state != TRACEE_UNCLAIMED;
    }
    return !alive || family->error || recorder_is_full(family->tools.recorder);
}

bool tracer_advance(struct tracer *tracer)
{
    struct tracee_family *family = tracer->family;
    for (int i = 0; i < STOPS_PER_ADVANCE && !is_done(family); i++) {
        if ((!family->awaited && !give_turn(tracer)) || is_done(family))
            continue;
        if (family->trigger->points)
            let_others_run(tracer);
        if (!wait_for_report(tracer))
            break;
    }
    return !is_done(family);
}
#endif
