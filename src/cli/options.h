/* Command lines in perf's style, described by one table that also gives the help text. */
#pragma once

#include "cli/messages.h"

#include <limits.h>
#include <stdio.h>

enum option_flag {
    OPTION_VALUE_OPTIONAL = 1 << 0, /* the value must be attached: --name=VALUE */
    OPTION_NEGATABLE = 1 << 1,      /* --no-NAME is understood too */
    OPTION_HIDDEN = 1 << 2,         /* left out of the help */
    OPTION_REFUSED = 1 << 3,        /* perf has it and retread does not; `help` may say why */
    OPTION_WHOLE = 1 << 4,          /* its name cannot be shortened, as that would make another's ambiguous */
};

struct option_spec {
    int id;            /* for the handler */
    char letter;       /* or 0 */
    const char *name;  /* without dashes */
    const char *value; /* what the value is called, or NULL if it takes none */
    const char *help;
    unsigned flags;
};

/* A row for a command's table, which its handler is not asked about. */
#define OPTION_ID_QUIET INT_MAX
/* clang-format off */
#define QUIET_OPTION {OPTION_ID_QUIET, 'q', "quiet", NULL, "print no warnings"}
/* clang-format on */

/* One option as it was given. An operand has a NULL spec, and its text in `value`. */
struct option_use {
    const struct option_spec *spec;
    const char *value;
    bool negated;
};

struct command {
    const char *name;
    const char *summary;  /* one line */
    const char *synopsis; /* what follows "retread NAME" */
    const char *examples; /* lines, indented by two spaces */
    const struct option_spec *options;
    size_t option_count;
    bool options_end_at_operand;       /* for commands that take another command line */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name; returns the exit status */
};

typedef struct error *option_handler(void *context, const struct option_use *use);

/*
 * Calls HANDLER for each option and operand in order. Long names may be shortened while they stay unique.
 * -h and --help print the help and end the program.
 */
MUST_USE struct error *options_parse(const struct command *command, int argc, char **argv,
                                     option_handler *handler, void *context);

/* Reads USE's value as a whole number from LEAST to MOST, such as 2500, 2.5k, 1M or 1e6. */
MUST_USE struct error *option_number(const struct option_use *use, uint64_t least, uint64_t most,
                                     uint64_t *number);

/* Sets INDEX to the place of USE's value among CHOICES, which end with NULL. */
MUST_USE struct error *option_choice(const struct option_use *use, const char *const *choices, size_t *index);

/* Reads USE's value as a percentage from 0 to 100. */
MUST_USE struct error *option_percent(const struct option_use *use, double *percent);

void options_print_help(const struct command *command, FILE *stream);
