/* The set of tracees. Only for x86-64 hosts. */
#pragma once

#include "capture/trigger.h"

struct tracee_family {
    struct tracee_tools tools;
    struct trigger *trigger;
    VEC(struct tracee *) tracees;
    struct hashmap by_tid;
    size_t awaited; /* how many tracees are */

    int32_t program;        /* the child that was started, until it has ended; else 0 */
    int status;             /* the program's, once it has ended */
    bool has_told_of_death; /* the program's */
    bool has_told_of_timeout;
    bool is_leaving; /* the capture is over */
    struct error *error;
};

/* The tracee TID, or NULL. */
struct tracee *family_find(const struct tracee_family *family, int32_t tid);
struct tracee *family_add(struct tracee_family *family, int32_t tid, enum tracee_state state);

/* Both free TRACEE. The recording hears of an exit only if it HAS_ENDED. */
void family_remove(struct tracee_family *family, struct tracee *tracee, bool has_ended);
void family_detach(struct tracee_family *family, struct tracee *tracee);

/* Leaves TRACEE free and without an address space, as at exec. */
void tracee_leave_memory(struct tracee *tracee);

void family_await(struct tracee_family *family, struct tracee *tracee);
void family_end_waiting(struct tracee_family *family, struct tracee *tracee);

/* Takes the breakpoints out of all processes. */
void family_unplant(struct tracee_family *family);

/* Tells the user. */
PRINTF_LIKE(2) void family_notice(const struct tracee_family *family, const char *format, ...);
