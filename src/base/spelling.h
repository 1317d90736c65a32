/* Finds the names that someone may have meant by one that is not there. */
#pragma once

#include "base/text.h"

/* The best few of the names that were offered. Set `typed`, and leave the rest zero. */
struct near_names {
    const char *typed;
    size_t count;
    struct near_name {
        const char *name;
        size_t distance;
    } best[3];
};

/* Keeps NAME, which is not copied, if SPELLING is near what was typed. SPELLING is NAME or a part of it. */
void near_names_offer(struct near_names *near, const char *name, const char *spelling);

/* "did you mean 'A' or 'B'?", for the caller to free; NULL if none was near. The order of offers is no
 * matter. */
char *near_names_question(const struct near_names *near);
