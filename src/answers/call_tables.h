/* The figures of a census of calls, as text. */
#pragma once

#include "answers/call_census.h"

/* True if the clock is too coarse to rank the chosen function's calls by their times. */
bool ranks_by_instructions(const struct call_census *census);

/* Orders the costs of two of its calls from the highest down. BY_INSTRUCTIONS is that answer. */
int compare_call_costs(const struct call_census *census, bool by_instructions, struct call_cost left,
                       struct call_cost right);

/* A row for each function. */
void write_function_table(struct call_census *census, struct text *out);

/* For the chosen function, called NAME: a line of figures, and what they leave out. */
void write_headline(const struct call_census *census, const char *name, struct text *out);

/* Its time on and off the CPU, a histogram, and its callers and callees. */
void write_call_details(struct call_census *census, struct text *out);
