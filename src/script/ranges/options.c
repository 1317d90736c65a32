#include "script/ranges/ranges.h"

#include <ctype.h>
#include <errno.h>

#define SCRIPT "arm-cs-trace-disasm.py"

/* The name may have a target's prefix and a version, as in aarch64-linux-gnu-objdump and llvm-objdump-14. */
static struct error *choose_listing(const char *program, struct range_options *options)
{
    if (!strstr(basename(program), "objdump"))
        return error_advise(
            error_new(ERROR_UNSUPPORTED, SCRIPT ": -d takes objdump or llvm-objdump, not '%s'", program),
            "it chooses the style of the listing, and no program is started");
    options->listing = strstr(basename(program), "llvm") ? LISTING_LLVM : LISTING_OBJDUMP;
    return NULL;
}

/* If the argument at *INDEX is -LETTER or --NAME, steps over it and sets *VALUE, to NULL if that is missing.
 */
static bool take_value(size_t count, char *const *arguments, size_t *index, char letter, const char *name,
                       const char **value)
{
    const char *argument = arguments[*index], *attached;
    size_t length = strlen(name);
    if (letter && argument[0] == '-' && argument[1] == letter)
        attached = argument[2] ? argument + 2 : NULL;
    else if (!strncmp(argument, name, length) && (!argument[length] || argument[length] == '='))
        attached = argument[length] ? argument + length + 1 : NULL;
    else
        return false;
    *value = attached ? attached : ++*index < count ? arguments[*index] : NULL;
    return true;
}

/* If the argument at *INDEX is one of those that say where to start and stop, takes it and returns true. */
static bool take_limit(size_t count, char *const *arguments, size_t *index, struct range_options *options,
                       struct error **error)
{
    const struct {
        const char *name;
        uint64_t *limit;
    } limits[] = {
        {"--start-time", &options->times.start},
        {"--stop-time", &options->times.end},
        {"--start-sample", &options->samples.start},
        {"--stop-sample", &options->samples.end},
    };
    const char *value = NULL;
    size_t i = 0;
    while (i < ARRAY_SIZE(limits) && !take_value(count, arguments, index, 0, limits[i].name, &value))
        i++;
    if (i == ARRAY_SIZE(limits))
        return false;
    options->has_limits = true;
    char *end = NULL;
    errno = 0;
    *limits[i].limit = value && isdigit((unsigned char)*value) ? strtoull(value, &end, 10) : 0;
    if (!end || *end || errno)
        *error = error_new(ERROR_USAGE, SCRIPT ": %s needs a whole number, not '%s'", limits[i].name,
                           value ? value : "");
    return true;
}

static bool is_bare_objdump(size_t count, char *const *arguments, size_t index)
{
    return (!strcmp(arguments[index], "-d") || !strcmp(arguments[index], "--objdump")) &&
           (index + 1 == count || *arguments[index + 1] == '-');
}

static struct error *check_order(struct range_limits limits, const char *what)
{
    if (!limits.end || limits.start < limits.end)
        return NULL;
    return error_new(ERROR_USAGE, SCRIPT ": --start-%s must be less than --stop-%s", what, what);
}

bool is_range_script(const char *script)
{
    const char *name = basename(script);
    return strcmp(name + (strncasecmp(name, "python:", 7) ? 0 : 7), SCRIPT) == 0;
}

struct error *range_options_from_script(size_t count, char *const *arguments, struct range_options *options)
{
    options->as_script = true;
    options->listing = LISTING_NONE;
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        const char *argument = arguments[i], *value = "";
        if (!strcmp(argument, "-v") || !strcmp(argument, "--verbose"))
            options->verbose = true;
        else if (take_value(count, arguments, &i, 'k', "--vmlinux", &value))
            options->vmlinux = value;
        else if (is_bare_objdump(count, arguments, i))
            options->listing = LISTING_OBJDUMP;
        else if (take_value(count, arguments, &i, 'd', "--objdump", &value))
            error = value ? choose_listing(value, options) : NULL;
        else if (!take_limit(count, arguments, &i, options, &error) && strcmp(argument, "--") != 0)
            error = error_new(ERROR_UNSUPPORTED,
                              SCRIPT " takes -d OBJDUMP, -k VMLINUX, -v, --start-time, --stop-time, "
                                     "--start-sample and --stop-sample, not '%s'",
                              argument);
        if (!value)
            error = error_new(ERROR_USAGE, SCRIPT ": %s needs a value", argument);
    }
    return error ? error
                 : error_first(check_order(options->times, "time"), check_order(options->samples, "sample"));
}
