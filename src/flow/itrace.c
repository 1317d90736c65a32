#include "flow/itrace.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_PERIOD_NS = 100000,
    DEFAULT_CALLCHAIN_SIZE = 16,
    DEFAULT_LAST_BRANCH_SIZE = 64,
    LARGEST_SIZE = 1024,
};

struct itrace_parser {
    const char *next;
    struct itrace *itrace;
    bool has_period; /* this text has given one */
};

static bool take(struct itrace_parser *parser, const char *word)
{
    size_t length = strlen(word);
    bool found = strncmp(parser->next, word, length) == 0;
    parser->next += found ? length : 0;
    return found;
}

static void skip_separators(struct itrace_parser *parser)
{
    parser->next += strspn(parser->next, " ,");
}

static bool take_number(struct itrace_parser *parser, uint64_t *number)
{
    skip_separators(parser);
    if (!isdigit((unsigned char)*parser->next))
        return false;
    char *end;
    *number = strtoull(parser->next, &end, 10);
    parser->next = end;
    return true;
}

/* Each parse_ function returns what is wrong, or NULL. */

static const char *parse_period(struct itrace_parser *parser)
{
    static const struct {
        const char *suffix;
        enum period_unit unit;
        uint64_t scale;
    } units[] = {
        {"i", PERIOD_INSTRUCTIONS, 1},    {"t", PERIOD_TICKS, 1},        {"ms", PERIOD_NANOSECONDS, 1000000},
        {"us", PERIOD_NANOSECONDS, 1000}, {"ns", PERIOD_NANOSECONDS, 1},
    };
    struct itrace *itrace = parser->itrace;
    uint64_t period = DEFAULT_PERIOD_NS;
    bool given = take_number(parser, &period);
    if (given || !parser->has_period) {
        itrace->period = period;
        itrace->period_unit = PERIOD_NANOSECONDS;
    }
    parser->has_period |= given;
    skip_separators(parser);
    if (!given || !*parser->next)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (take(parser, units[i].suffix)) {
            itrace->period_unit = units[i].unit;
            return __builtin_mul_overflow(period, units[i].scale, &itrace->period) ? "the period is too long"
                                                                                   : NULL;
        }
    }
    return "a period needs one of the units i, t, ms, us and ns";
}

static const char *parse_size(struct itrace_parser *parser, unsigned *size, unsigned standard)
{
    uint64_t number = standard;
    take_number(parser, &number);
    *size = (unsigned)number;
    return number < 1 || number > LARGEST_SIZE ? "a size must be from 1 to 1024" : NULL;
}

static const char *parse_error_flags(struct itrace_parser *parser)
{
    for (;;) {
        parser->next += strspn(parser->next, " ");
        bool hide = take(parser, "-");
        if (!hide && !take(parser, "+"))
            return NULL;
        parser->next += strspn(parser->next, " ");
        char flag = *parser->next;
        if (flag < 'a' || flag > 'z')
            return "a sign after e needs a letter: e-o hides overflows, and e-l lost data";
        parser->next++;
        parser->itrace->hide_overflows |= hide && flag == 'o';
        parser->itrace->hide_lost |= hide && flag == 'l';
    }
}

/* The switch that LETTER turns on, or NULL. */
static bool *switch_of(struct itrace *itrace, char letter)
{
    static const char letters[] = "iybcrxwpoIegGlLAZTfmtaM";
    bool *const switches[] = {
        &itrace->instructions,
        &itrace->cycles,
        &itrace->branches,
        &itrace->calls,
        &itrace->returns,
        &itrace->transactions,
        &itrace->ptwrites,
        &itrace->power,
        &itrace->pebs,
        &itrace->interrupts,
        &itrace->errors,
        &itrace->callchain,
        &itrace->add_callchain,
        &itrace->last_branches,
        &itrace->add_last_branches,
        &itrace->approximate_ipc,
        &itrace->timeless,
        &itrace->trace_time,
        &itrace->first_level_cache,
        &itrace->last_level_cache,
        &itrace->tlb,
        &itrace->remote_accesses,
        &itrace->memory,
    };
    const char *found = strchr(letters, letter);
    return found ? switches[found - letters] : NULL;
}

static const char *parse_letter(struct itrace_parser *parser)
{
    struct itrace *itrace = parser->itrace;
    char letter = *parser->next++;
    bool *flag = switch_of(itrace, letter);
    if (flag)
        *flag = true;
    switch (letter) {
    case 'i':
    case 'y':
        return parse_period(parser);
    case 'c':
    case 'r':
        itrace->branches = true;
        return NULL;
    case 'e':
        return parse_error_flags(parser);
    case 'g':
    case 'G':
        return parse_size(parser, &itrace->callchain_size, DEFAULT_CALLCHAIN_SIZE);
    case 'l':
    case 'L':
        return parse_size(parser, &itrace->last_branch_size, DEFAULT_LAST_BRANCH_SIZE);
    case 's':
        return take_number(parser, &itrace->skip) ? NULL : "s needs the number of samples to skip";
    case 'q':
        itrace->quick++;
        return NULL;
    case 'd':
        return "perf's decoder log (d) is not supported; -D lists the packets";
    default:
        return flag || strchr(" ,", letter)
                   ? NULL
                   : "the letters are i y b c r x w p o I f m t a M e g G l L s q A Z T";
    }
}

struct error *itrace_parse(const char *text, struct itrace *itrace)
{
    itrace->given = true;
    struct itrace_parser parser = {.next = text && *text ? text : "cxwpoIfmtaMe", .itrace = itrace};
    while (*parser.next) {
        const char *fault = parse_letter(&parser);
        if (fault)
            return error_new(ERROR_UNSUPPORTED, "bad instruction tracing options '%s': %s", text, fault);
    }
    return NULL;
}

uint32_t itrace_branch_filter(const struct itrace *itrace)
{
    uint32_t filter = 0;
    if (itrace->calls)
        filter |= BRANCH_FLAG_CALL | BRANCH_FLAG_ASYNC | BRANCH_FLAG_TRACE_END;
    if (itrace->returns)
        filter |= BRANCH_FLAG_RETURN | BRANCH_FLAG_TRACE_BEGIN;
    return filter ? filter : UINT32_MAX;
}

struct itrace itrace_or_default(struct itrace itrace)
{
    if (!itrace.given)
        error_free(itrace_parse(NULL, &itrace));
    return itrace;
}
