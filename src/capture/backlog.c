#include "capture/backlog.h"

struct held_step {
    struct traced_thread *thread;
    struct executed_insn step;
};

struct held_event {
    struct side_event event;
    uint64_t steps_before;
    struct held_event *next;
};

struct backlog {
    struct backlog_sink sink;
    uint64_t capacity, added;
    VEC(struct held_step) ring;
    size_t oldest;
    struct held_event *first_event, **end_of_events;
    VEC(struct side_event) code; /* from before the ring: only what later code has not replaced */
};

struct backlog *backlog_create(uint64_t capacity, struct backlog_sink sink)
{
    struct backlog *backlog = xcalloc(1, sizeof(*backlog));
    *backlog = (struct backlog){sink, capacity, .end_of_events = &backlog->first_event};
    return backlog;
}

static bool outdates(const struct side_event *event, const struct side_event *code)
{
    if (event->thread->pid != code->thread->pid)
        return false;
    uint64_t offset = code->mapping.start - event->mapping.start;
    return event->kind == SIDE_EXEC ||
           ((event->kind == SIDE_CODE || event->kind == SIDE_MAPPING) && offset < event->mapping.size &&
            code->mapping.size <= event->mapping.size - offset);
}

/* Takes an event from before the last instructions. */
static void pass_early(struct backlog *backlog, struct side_event *event)
{
    size_t kept = 0;
    vec_for_each (code, &backlog->code) {
        if (outdates(event, code))
            text_free(&code->data);
        else if (side_event_is_last(event) && event->thread->pid == code->thread->pid)
            backlog->sink.event(backlog->sink.context, code); /* for the other threads, in its order */
        else
            backlog->code.items[kept++] = *code;
    }
    backlog->code.count = kept;
    if (event->kind == SIDE_CODE)
        vec_push(&backlog->code, *event);
    else if (event->kind != SIDE_PAUSE)
        backlog->sink.event(backlog->sink.context, event);
}

/* Hands on the events that came before the instruction with this NUMBER. */
static void pass_events(struct backlog *backlog, uint64_t number, bool early)
{
    for (struct held_event *held; (held = backlog->first_event) && held->steps_before <= number; free(held)) {
        if (!(backlog->first_event = held->next))
            backlog->end_of_events = &backlog->first_event;
        if (early)
            pass_early(backlog, &held->event);
        else
            backlog->sink.event(backlog->sink.context, &held->event);
    }
}

void backlog_add_step(struct backlog *backlog, struct traced_thread *thread, const struct executed_insn *step)
{
    if (backlog->added++ < backlog->capacity) {
        vec_push(&backlog->ring, (struct held_step){thread, *step});
        return;
    }
    pass_events(backlog, backlog->added - 1 - backlog->capacity, true);
    struct held_step *held = &backlog->ring.items[backlog->oldest];
    shadow_stack_step(&held->thread->stack, &held->step);
    held->thread->stack.is_owed = true;
    *held = (struct held_step){thread, *step};
    if (++backlog->oldest == backlog->ring.count)
        backlog->oldest = 0;
}

void backlog_add_event(struct backlog *backlog, const struct side_event *event)
{
    struct held_event *held = *backlog->end_of_events = xmalloc(sizeof(*held));
    *held = (struct held_event){*event, backlog->added};
    backlog->end_of_events = &held->next;
}

void backlog_finish(struct backlog *backlog)
{
    vec_for_each (code, &backlog->code)
        backlog->sink.event(backlog->sink.context, code);
    for (size_t i = 0, count = backlog->ring.count; i < count; i++) {
        const struct held_step *held = &backlog->ring.items[(backlog->oldest + i) % count];
        pass_events(backlog, backlog->added - count + i, false);
        backlog->sink.step(backlog->sink.context, held->thread, &held->step);
    }
    pass_events(backlog, UINT64_MAX, false);
    vec_free(&backlog->ring);
    vec_free(&backlog->code);
    free(backlog);
}
