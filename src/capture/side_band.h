/*
 * Tells the recording of a tracee's name, maps and code. A thread that runs freely is left out until it is
 * traced. Only for x86-64 hosts.
 */
#pragma once

#include "capture/tracee.h"

/* Gives the recording an event of TRACEE, which it must know. */
void side_band_add(struct tracee *tracee, struct side_event event);

/* Tells of TRACEE if it is new, of its name, and of the code that it has mapped since the last time. */
void side_band_introduce(struct tracee *tracee);

void side_band_name(struct tracee *tracee);
void side_band_maps(struct tracee *tracee);
void side_band_fork(struct tracee *parent, struct tracee *child);

/* Saves the code around SITE, which is about to run, unless a reader would find its bytes as they are.
 * Returns true if the page is a saved one. */
bool side_band_code(struct tracee *tracee, const struct code_site *site);

/* Tells that TRACEE's process has died of SIGNAL. */
void side_band_death(struct tracee *tracee, const struct given_signal *signal);
