/* What a recording has of a thread besides its instructions, as data that can wait to be written. */
#pragma once

#include "capture/pmu_model.h"
#include "perfdata/capture_note.h"

enum side_event_kind {
    SIDE_NAME,
    SIDE_EXEC,
    SIDE_MAPPING,
    SIDE_CODE, /* bytes that no file has */
    SIDE_FORK,
    SIDE_EXIT,
    SIDE_RELEASE, /* the thread lives on, but is never traced again */
    SIDE_CALLERS,
    SIDE_HANDLER, /* that of a signal starts */
    SIDE_PAUSE,   /* the thread goes on untraced */
    SIDE_FATAL_SIGNAL,
};

struct side_event {
    enum side_event_kind kind;
    struct traced_thread *thread;
    struct text data; /* owned: the name, the path of the mapping, or the code */
    union {
        struct writer_mapping mapping; /* without its path; of SIDE_CODE only the start and size */
        struct traced_thread *child;
        struct shadow_stack callers; /* owned */
        struct shadow_frame handler;
        struct fatal_signal signal;
    };
};

static inline bool side_event_is_last(const struct side_event *event)
{
    return event->kind == SIDE_EXIT || event->kind == SIDE_RELEASE;
}

/* Writes EVENT and frees what it owns; after the last of a thread also that. */
void side_event_write(struct side_event *event, struct pmu_model *pmu, struct writer *writer);

/* Writes that THREAD is at a jump to itself at ADDRESS. */
void write_lost_rounds(struct traced_thread *thread, struct pmu_model *pmu, struct writer *writer,
                       uint64_t address);

/* Writes the callers that THREAD owes the recording. */
void write_owed_callers(struct traced_thread *thread, struct pmu_model *pmu, struct writer *writer);
