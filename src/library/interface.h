/* What the functions of include/retread.h have in common. */
#pragma once

#include "flow/checkpoints.h"
#include "input/opened_input.h"
#include "session/session.h"

#include <retread.h>
#include <unistd.h>

struct retread_session {
    struct opened_input input;
    struct session *core; /* with RETREAD_OPEN_ONCE, NULL until its cursor is opened */
    uint64_t flags;
    struct checkpoints *checkpoints;
    struct arena strings;
    pid_t opener; /* after a fork, the threads and temporary files belong to that process alone */
};

/* Makes SESSION's core, for a query that may say more about the trace than its flags. */
void session_start(retread_session *session, const struct itrace *itrace);

/* Takes over ERROR, which may be NULL. */
retread_error *public_error(struct error *error);

/*
 * Copies GIVEN, a structure that starts with its size or NULL, to OWN, which is this version's and is zeroed.
 * Fails if GIVEN asks for something that is newer. NAME is its type.
 */
MUST_USE struct error *take_sized(void *own, size_t own_size, const void *given, const char *name);

/* The other way round: fills in all of GIVEN but its size. */
void give_sized(void *given, const void *own, size_t own_size);

/* An error unless all of VALUE's bits are among KNOWN. */
MUST_USE struct error *check_bits(uint64_t value, uint64_t known, const char *name);
