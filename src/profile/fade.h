/* Old samples fade from a live profile: each time, about one in eight is dropped, by lot. */
#pragma once

#include "profile/paths.h"

enum fading {
    FADE_NONE,
    FADE_SOME,
    FADE_ALL,
};

/* LOTS is the state of the lots, and may start as anything. */
void profile_fade(struct profile *profile, enum fading fading, uint64_t *lots);

/* Adds what is left of PART to TOTAL, which gets no path that has nothing. */
void paths_add_faded(struct paths *total, const struct paths *part, enum fading fading, uint64_t *lots);
