/* The second part of the report: what is wrong with a recording, grouped by remedy. */
#pragma once

#include "check/survey.h"

/* Appends the problems in SURVEY, the largest first, and every warning in NOTES. Returns how many. */
size_t report_problems(const struct survey *survey, struct notes *notes, struct text *out);
