/* Holds the latest instructions of a run, with the events among them, until it is known which are the last.
 */
#pragma once

#include "capture/side_event.h"

struct backlog;

/* Where things go, in their order. Events that come before the last instructions go there early. */
struct backlog_sink {
    void (*step)(void *context, struct traced_thread *thread, const struct executed_insn *step);
    void (*event)(void *context, struct side_event *event);
    void *context;
};

struct backlog *backlog_create(uint64_t capacity, struct backlog_sink sink);

void backlog_add_step(struct backlog *backlog, struct traced_thread *thread,
                      const struct executed_insn *step);
void backlog_add_event(struct backlog *backlog, const struct side_event *event);

/* Hands on all that is left, and frees BACKLOG. */
void backlog_finish(struct backlog *backlog);
