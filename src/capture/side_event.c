#include "capture/side_event.h"

enum {
    CALLERS_PER_NOTE = 8000, /* a record holds 64 KB */
};

static void write_note(struct writer *writer, const struct writer_identity *who, enum note_kind kind,
                       const void *words, size_t size)
{
    CLEANUP(text_free) struct text body = {0};
    put_u32(&body, (uint32_t)who->pid);
    put_u32(&body, (uint32_t)who->tid);
    put_u64(&body, NOTE_MAGIC);
    put_u64(&body, kind);
    put_u64(&body, size / sizeof(uint64_t));
    text_add(&body, words, size);
    writer_record(writer, PERF_RECORD_READ, 0, body.data, body.size, who);
}

void write_owed_callers(struct traced_thread *thread, struct pmu_model *pmu, struct writer *writer)
{
    const struct shadow_stack *stack = &thread->stack;
    size_t done = 0;
    do {
        uint64_t callers[CALLERS_PER_NOTE];
        size_t count = MIN(stack->frames.count - done, ARRAY_SIZE(callers));
        for (size_t i = 0; i < count; i++)
            callers[i] = stack->frames.items[done + i].caller;
        struct writer_identity who = pmu->enter_kernel(pmu, thread);
        write_note(writer, &who, done ? NOTE_MORE_CALLERS : NOTE_CALLERS, callers, count * sizeof(*callers));
        done += count;
    } while (done < stack->frames.count);
    thread->stack.is_owed = false;
}

void write_lost_rounds(struct traced_thread *thread, struct pmu_model *pmu, struct writer *writer,
                       uint64_t address)
{
    struct writer_identity who = pmu->enter_kernel(pmu, thread);
    write_note(writer, &who, NOTE_LOST_ROUNDS, &address, sizeof(address));
}

/* As the kernel tells of new code of its own. perf passes over such a record from user space. */
static void write_code(struct writer *writer, const struct writer_identity *who,
                       const struct side_event *event)
{
    CLEANUP(text_free) struct text body = {0};
    const uint16_t sizes[] = {0, (uint16_t)event->data.size}; /* of the old code and the new */
    put_u64(&body, event->mapping.start);
    text_add(&body, sizes, sizeof(sizes));
    text_add(&body, event->data.data, event->data.size);
    writer_record(writer, PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_USER, body.data, body.size, who);
}

static void write_fork(struct writer *writer, struct writer_identity who, const struct side_event *event)
{
    struct traced_thread *parent = event->thread, *child = event->child;
    who.pid = child->pid;
    who.tid = child->tid;
    writer_task(writer, &who, PERF_RECORD_FORK, parent->pid, parent->tid);
    if (child->pid != parent->pid)
        child->stack = shadow_stack_copy(&parent->stack);
}

static void write_record(struct side_event *event, struct pmu_model *pmu, struct writer *writer)
{
    struct traced_thread *thread = event->thread;
    struct writer_identity who = pmu->enter_kernel(pmu, thread);
    switch (event->kind) {
    case SIDE_EXEC:
        thread->stack.frames.count = 0;
        writer_comm(writer, &who, text_string(&event->data), true);
        break;
    case SIDE_NAME:
        writer_comm(writer, &who, text_string(&event->data), false);
        break;
    case SIDE_MAPPING:
        event->mapping.path = text_string(&event->data);
        writer_mmap(writer, &who, &event->mapping);
        break;
    case SIDE_CODE:
        write_code(writer, &who, event);
        break;
    case SIDE_FORK:
        write_fork(writer, who, event);
        break;
    case SIDE_EXIT:
        writer_task(writer, &who, PERF_RECORD_EXIT, thread->parent_pid, thread->parent_tid);
        break;
    case SIDE_FATAL_SIGNAL:
        write_note(writer, &who, NOTE_FATAL_SIGNAL, &event->signal, sizeof(event->signal));
        break;
    default:
        break;
    }
}

void side_event_write(struct side_event *event, struct pmu_model *pmu, struct writer *writer)
{
    struct shadow_stack *stack = &event->thread->stack;
    if (event->kind == SIDE_CALLERS) {
        vec_free(&stack->frames);
        *stack = event->callers;
        stack->is_owed = true;
    } else if (event->kind != SIDE_HANDLER) {
        write_record(event, pmu, writer);
    } else if (stack->is_owed) {
        vec_push(&stack->frames, event->handler);
    }
    text_free(&event->data);
    if (side_event_is_last(event)) {
        pmu->end_thread(pmu, event->thread);
        vec_free(&stack->frames);
        free(event->thread);
    }
}
