/* The first part of the report that 'retread check' prints: what a recording holds, and in which files. */
#pragma once

#include "check/survey.h"

void report_contents(const struct survey *survey, const struct recording *recording, struct text *out);
