#include "base/error.h"

#include "base/notes.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static char *format_message(const char *format, va_list arguments, const char *cause)
{
    struct text message = {0};
    text_vprintf(&message, format, arguments);
    if (cause)
        text_printf(&message, ": %s", cause);
    return text_take(&message);
}

static struct error *error_of(char *message)
{
    struct error *error = xmalloc(sizeof(*error));
    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_message(format, arguments, NULL);
    va_end(arguments);
    return error_of(message);
}

struct error *error_errno(int errnum, const char *format, ...)
{
    char buffer[128];
    va_list arguments;
    va_start(arguments, format);
    char *message = format_message(format, arguments, strerror_r(errnum, buffer, sizeof(buffer)));
    va_end(arguments);
    return error_of(message);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_message(format, arguments, cause->message);
    va_end(arguments);
    free(cause->message);
    cause->message = message;
    return cause;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

int error_report(struct error *error)
{
    if (!error)
        return 0;
    report_message(error->message);
    error_free(error);
    return 1;
}
