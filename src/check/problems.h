/* The second part of the report: what is wrong with a recording, grouped by remedy. */
#pragma once

#include "check/survey.h"

/* Appends the problems in SURVEY, the largest first, and every warning in WARNINGS. Returns how many. */
size_t report_problems(const struct survey *survey, struct warnings *warnings, struct text *out);
