#include "cli/messages.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WARNINGS_PRINTED = 12
};

void report_message(const char *message)
{
    CLEANUP(text_free) struct text text = {0};
    text_add_string(&text, "retread: ");
    while (*message) {
        size_t length = strcspn(message, "\n");
        text_add_escaped(&text, message, length);
        message += length;
        if (*message)
            text_add_char(&text, *message++);
    }
    text_add_char(&text, '\n');
    fwrite(text.data, 1, text.size, stderr);
}

int error_report(struct error *error)
{
    if (!error)
        return 0;
    char *message = error_text(error);
    report_message(message);
    free(message);
    error_free(error);
    return 1;
}

void warnings_print(struct warnings *warnings)
{
    size_t count;
    const struct warning **sorted = warnings_sorted(warnings, &count);
    for (size_t i = 0; i < MIN(count, WARNINGS_PRINTED); i++) {
        CLEANUP(text_free) struct text raw = {0};
        CLEANUP(text_free) struct text line = {0};
        warning_text(sorted[i], &raw);
        /* A warning is one line, so a newline in it is part of a name. */
        text_add_name(&line, text_string(&raw), 0);
        report_message(text_string(&line));
    }
    free(sorted);
    if (count > WARNINGS_PRINTED)
        fprintf(stderr, "retread: and %zu more warnings; 'retread check' lists them all\n",
                count - WARNINGS_PRINTED);
}
