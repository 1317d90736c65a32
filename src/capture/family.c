#ifdef __x86_64__
#include "capture/family.h"

#include "capture/side_band.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ptrace.h>

void family_notice(const struct tracee_family *family, const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) >= 0) {
        family->tools.options->notice(family->tools.options->context, message);
        free(message);
    }
    va_end(arguments);
}

struct tracee *family_find(const struct tracee_family *family, int32_t tid)
{
    return hashmap_get(&family->by_tid, (uint64_t)tid);
}

struct tracee *family_add(struct tracee_family *family, int32_t tid, enum tracee_state state)
{
    struct tracee *tracee = xmalloc(sizeof(*tracee));
    *tracee =
        (struct tracee){.pid = tid, .tid = tid, .tools = &family->tools, .state = state, .rseq = UINT64_MAX};
    vec_push(&family->tracees, tracee);
    hashmap_put(&family->by_tid, (uint64_t)tid, tracee);
    return tracee;
}

void family_await(struct tracee_family *family, struct tracee *tracee)
{
    family->awaited += !tracee->is_awaited;
    tracee->is_awaited = true;
}

void family_end_waiting(struct tracee_family *family, struct tracee *tracee)
{
    family->awaited -= tracee->is_awaited;
    tracee->is_awaited = false;
}

void tracee_leave_memory(struct tracee *tracee)
{
    if (!tracee->memory)
        return;
    tracee_abandon(tracee);
    tracee_set_mode(tracee, MODE_FREE);
    emulator_forget(&tracee->tools->emulator);
    tracee->memory->unseen -= tracee->is_unseen;
    tracee->is_unseen = false;
    tracee_memory_release(tracee->memory);
    tracee->memory = NULL;
}

void family_remove(struct tracee_family *family, struct tracee *tracee, bool has_ended)
{
    if (tracee->thread)
        side_band_add(tracee, (struct side_event){has_ended ? SIDE_EXIT : SIDE_RELEASE});
    tracee_leave_memory(tracee);
    family_end_waiting(family, tracee);
    hashmap_remove(&family->by_tid, (uint64_t)tracee->tid);
    vec_for_each (slot, &family->tracees)
        if (*slot == tracee)
            *slot = family->tracees.items[--family->tracees.count];
    free(tracee);
}

void family_detach(struct tracee_family *family, struct tracee *tracee)
{
    if (remainder_cancel(&tracee->remainder, &tracee->registers))
        family_notice(family,
                      "thread %d was waiting to transfer more bytes, and its call returns a short count, as "
                      "after Ctrl-Z",
                      (int)tracee->tid);
    tracee_store(tracee);
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
    family_remove(family, tracee, false);
}

void family_unplant(struct tracee_family *family)
{
    vec_for_each (tracee, &family->tracees)
        if ((*tracee)->memory)
            tracee_memory_unplant((*tracee)->memory, (*tracee)->tid);
}
#endif
