/* Errors and warnings on standard error. Nothing outside cli/ writes there. */
#pragma once

#include "base/warnings.h"

/* Prints "retread: MESSAGE", with control characters other than newline escaped. */
void report_message(const char *message);

/* Prints ERROR, if any, and frees it. Returns the exit status it calls for. */
int error_report(struct error *error);

/* Prints the first few warnings, and how many more there are. */
void warnings_print(struct warnings *warnings);
