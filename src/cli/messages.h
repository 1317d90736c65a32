/* Errors and warnings on standard error. Nothing outside cli/ writes there. */
#pragma once

#include "base/warnings.h"

/* Prints "retread: MESSAGE" as one line, with control characters escaped. */
void report_message(const char *message);

/* Prints ERROR, if any, and frees it. Returns the exit status it calls for. */
int error_report(struct error *error);

/* Prints one message for each kind of warning, with a list where there are several. */
void warnings_print(struct warnings *warnings);

/* From now on no warning is printed. */
void warnings_hide(void);
bool warnings_are_hidden(void);

/* Keeps a warning about the options or settings, as a later option may hide it. */
void warn_of_setting(const char *message);

/* Prints and forgets those. */
void setting_warnings_print(void);
