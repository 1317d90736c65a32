#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The formatted text, followed by ": " and REST unless that is NULL. */
static char *format_text(const char *format, va_list arguments, const char *rest)
{
    struct text text = {0};
    text_vprintf(&text, format, arguments);
    if (rest)
        text_printf(&text, ": %s", rest);
    return text_take(&text);
}

static struct error *error_of(enum error_kind kind, char *cause)
{
    struct error *error = xmalloc(sizeof(*error));
    *error = (struct error){kind, cause};
    return error;
}

struct error *error_new(enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *cause = format_text(format, arguments, NULL);
    va_end(arguments);
    return error_of(kind, cause);
}

struct error *error_errno(int errnum, const char *format, ...)
{
    char buffer[128];
    va_list arguments;
    va_start(arguments, format);
    char *cause = format_text(format, arguments, strerror_r(errnum, buffer, sizeof(buffer)));
    va_end(arguments);
    return error_of(ERROR_SYSTEM, cause);
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *remedy = format_text(format, arguments, NULL);
    va_end(arguments);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *cause = format_text(format, arguments, error->cause);
    va_end(arguments);
    free(error->cause);
    error->cause = cause;
    return error;
}

struct error *error_copy(const struct error *error)
{
    struct error *copy = error_of(error->kind, xstrdup(error->cause));
    copy->remedy = error->remedy ? xstrdup(error->remedy) : NULL;
    return copy;
}

char *error_text(const struct error *error)
{
    return error->remedy ? xasprintf("%s; %s", error->cause, error->remedy) : xstrdup(error->cause);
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
    if (error) {
        free(error->cause);
        free(error->remedy);
    }
    free(error);
}
