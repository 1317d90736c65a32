/* The text that 'retread check' prints. */
#pragma once

#include "check/survey.h"

/* Appends what SURVEY found in RECORDING, then every warning in NOTES. Returns how many problems it names. */
size_t report_survey(const struct survey *survey, const struct recording *recording, struct notes *notes,
                     struct text *out);
