#include "script/ranges/ranges.h"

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
    if (argument[0] == '-' && argument[1] == letter)
        attached = argument[2] ? argument + 2 : NULL;
    else if (!strncmp(argument, name, length) && (!argument[length] || argument[length] == '='))
        attached = argument[length] ? argument + length + 1 : NULL;
    else
        return false;
    *value = attached ? attached : ++*index < count ? arguments[*index] : NULL;
    return true;
}

struct error *range_options_from_script(const char *script, size_t count, char *const *arguments,
                                        struct range_options *options)
{
    const char *name = basename(script);
    name += strncasecmp(name, "python:", 7) ? 0 : 7;
    if (strcmp(name, SCRIPT) != 0)
        return error_advise(
            error_new(ERROR_UNSUPPORTED,
                      "cannot run the script '%s': retread has no Python or Perl, and only " SCRIPT
                      " is built in",
                      script),
            "use perf for it, or read --format=jsonl from your own program");
    options->as_script = true;
    options->listing = LISTING_NONE;
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        const char *argument = arguments[i], *value = "";
        if (!strcmp(argument, "-v") || !strcmp(argument, "--verbose"))
            options->verbose = true;
        else if (take_value(count, arguments, &i, 'k', "--vmlinux", &value))
            options->vmlinux = value;
        else if (take_value(count, arguments, &i, 'd', "--objdump", &value))
            error = value ? choose_listing(value, options) : NULL;
        else if (strcmp(argument, "--") != 0)
            error = error_new(ERROR_UNSUPPORTED, SCRIPT " takes -d OBJDUMP, -k VMLINUX and -v, not '%s'",
                              argument);
        if (!value)
            error = error_new(ERROR_USAGE, SCRIPT ": %s needs a value", argument);
    }
    return error;
}
