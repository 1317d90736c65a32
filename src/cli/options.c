#include "cli/options.h"

#include "base/spelling.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

struct option_parser {
    const struct command *command;
    char **next, **end;
    option_handler *handler;
    void *context;
};

static _Noreturn void exit_with_help(const struct command *command)
{
    options_print_help(command, stdout);
    exit(fflush(stdout) != 0);
}

static struct error *unknown_option(const struct option_parser *parser, const char *dashes, const char *name,
                                    size_t length)
{
    const struct command *command = parser->command;
    struct error *error = error_new(ERROR_UNSUPPORTED, "unknown option %s%.*s", dashes, (int)length, name);
    char *typed = xasprintf("%.*s", (int)length, name);
    struct near_names near = {typed};
    for (const struct option_spec *spec = command->options; spec < command->options + command->option_count;
         spec++)
        if (!(spec->flags & (OPTION_HIDDEN | OPTION_REFUSED)))
            near_names_offer(&near, spec->name, spec->name);
    free(typed);
    return near.count ? error_advise(error, "did you mean --%s?", near.best[0].name)
                      : error_advise(error, "see 'retread %s --help'", command->name);
}

static struct error *deliver(struct option_parser *parser, struct option_use use)
{
    const struct option_spec *spec = use.spec;
    if (spec->flags & OPTION_REFUSED)
        return error_new(ERROR_UNSUPPORTED, "perf's option --%s is not supported%s%s", spec->name,
                         spec->help ? ": " : "", spec->help ? spec->help : "");
    if (use.value && (!spec->value || use.negated))
        return error_new(ERROR_USAGE, "option --%s%s takes no value", use.negated ? "no-" : "", spec->name);
    if (!use.value && spec->value && !use.negated && !(spec->flags & OPTION_VALUE_OPTIONAL)) {
        if (parser->next == parser->end)
            return error_new(ERROR_USAGE, "option --%s needs a value: %s", spec->name, spec->value);
        use.value = *parser->next++;
    }
    if (spec->id != OPTION_ID_QUIET)
        return parser->handler(parser->context, &use);
    warnings_hide();
    return NULL;
}

static struct error *parse_long(struct option_parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    if (strcmp(word, "help") == 0)
        exit_with_help(parser->command);

    struct option_use matches[2];
    size_t match_count = 0;
    for (size_t i = 0; i < parser->command->option_count; i++) {
        const struct option_spec *spec = &parser->command->options[i];
        bool negated = (spec->flags & OPTION_NEGATABLE) && length > 3 && strncmp(word, "no-", 3) == 0;
        size_t skip = negated ? 3 : 0;
        if (!length || strncmp(spec->name, word + skip, length - skip) != 0 ||
            ((spec->flags & OPTION_WHOLE) && spec->name[length - skip]))
            continue;
        struct option_use use = {spec, value, negated};
        if (!spec->name[length - skip])
            return deliver(parser, use);
        if (match_count < ARRAY_SIZE(matches))
            matches[match_count++] = use;
    }
    if (match_count == 0)
        return unknown_option(parser, "--", word, length);
    /* In perf, which has other options, it may be unique. */
    if (match_count > 1)
        return error_new(ERROR_UNSUPPORTED, "option --%.*s is ambiguous: it could be --%s or --%s",
                         (int)length, word, matches[0].spec->name, matches[1].spec->name);
    return deliver(parser, matches[0]);
}

static struct error *parse_letters(struct option_parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct option_spec *spec = NULL;
        for (size_t i = 0; i < parser->command->option_count && !spec; i++)
            if (parser->command->options[i].letter == *letters)
                spec = &parser->command->options[i];
        if (!spec && *letters == 'h')
            exit_with_help(parser->command);
        if (!spec)
            return unknown_option(parser, "-", letters, 1);
        const char *value = spec->value && letters[1] ? letters + 1 : NULL;
        struct error *error = deliver(parser, (struct option_use){spec, value, false});
        if (error || value)
            return error;
    }
    return NULL;
}

struct error *options_parse(const struct command *command, int argc, char **argv, option_handler *handler,
                            void *context)
{
    struct option_parser parser = {command, argv + 1, argv + argc, handler, context};
    struct error *error = NULL;
    for (bool operands_only = false; !error && parser.next < parser.end;) {
        const char *word = *parser.next++;
        if (operands_only || word[0] != '-' || !word[1]) {
            operands_only |= command->options_end_at_operand;
            error = handler(context, &(struct option_use){.value = word});
        } else if (strcmp(word, "--") == 0) {
            operands_only = true;
        } else {
            error = word[1] == '-' ? parse_long(&parser, word + 2) : parse_letters(&parser, word + 1);
        }
    }
    return error;
}

struct error *option_choice(const struct option_use *use, const char *const *choices, size_t *index)
{
    CLEANUP(text_free) struct text list = {0};
    for (size_t i = 0; choices[i]; i++) {
        if (strcmp(use->value, choices[i]) == 0) {
            *index = i;
            return NULL;
        }
        text_printf(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return error_new(ERROR_UNSUPPORTED, "option --%s needs %s, not '%s'", use->spec->name, text_string(&list),
                     use->value);
}

struct error *option_percent(const struct option_use *use, double *percent)
{
    char *end;
    *percent = strtod(use->value, &end);
    if (end == use->value || *end || !(*percent >= 0 && *percent <= 100))
        return error_new(ERROR_USAGE, "option --%s needs a percentage from 0 to 100, not '%s'",
                         use->spec->name, use->value);
    return NULL;
}

/* The power of ten that TEXT, such as "M" or "e6", stands for; or -1. */
static int read_exponent(const char *text)
{
    static const char suffixes[] = "KMGT";
    const char *suffix =
        *text && !text[1] && *text != 'm' ? strchr(suffixes, toupper((unsigned char)*text)) : NULL;
    if (!*text || suffix)
        return suffix ? 3 * (int)(suffix - suffixes + 1) : 0;
    if (tolower((unsigned char)*text++) != 'e')
        return -1;
    text += *text == '+';
    size_t digits = strspn(text, "0123456789");
    return digits && digits <= 2 && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
}

/* Works without floating point, so that every count is exact. */
static bool read_count(const char *text, uint64_t *number)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    int exponent = read_exponent(text + whole + (fraction ? 1 + fraction : 0));
    if (!whole || exponent < 0 || fraction > (size_t)exponent)
        return false;
    *number = 0;
    for (size_t i = 0; i < whole + (size_t)exponent; i++) {
        int digit = i < whole ? text[i] - '0' : i < whole + fraction ? text[i + 1] - '0' : 0;
        if (__builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, digit, number))
            return false;
    }
    return true;
}

struct error *option_number(const struct option_use *use, uint64_t least, uint64_t most, uint64_t *number)
{
    if (!read_count(use->value, number) || *number < least || *number > most)
        return error_new(ERROR_USAGE, "option --%s needs a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         use->spec->name, least, most, use->value);
    return NULL;
}

static void print_option(const struct option_spec *spec, FILE *stream)
{
    const int column = 32;
    CLEANUP(text_free) struct text left = {0};
    if (spec->letter)
        text_printf(&left, "  -%c, ", spec->letter);
    else
        text_fill(&left, ' ', 6);
    text_printf(&left, "--%s%s", spec->flags & OPTION_NEGATABLE ? "[no-]" : "", spec->name);
    if (spec->value)
        text_printf(&left, spec->flags & OPTION_VALUE_OPTIONAL ? "[=%s]" : " %s", spec->value);
    if (left.size + 2 > (size_t)column)
        fprintf(stream, "%s\n%*s%s\n", text_string(&left), column, "", spec->help);
    else
        fprintf(stream, "%-*s%s\n", column, text_string(&left), spec->help);
}

void options_print_help(const struct command *command, FILE *stream)
{
    fprintf(stream, "usage: retread %s %s\n\n%s.\n\nOptions:\n", command->name, command->synopsis,
            command->summary);
    for (size_t i = 0; i < command->option_count; i++)
        if (!(command->options[i].flags & (OPTION_HIDDEN | OPTION_REFUSED)))
            print_option(&command->options[i], stream);
    fprintf(stream, "\nExamples:\n%s", command->examples);
}
