/*
 * Counts the instructions that ran in each function of a trace, with libretread. It is valid C and C++.
 *
 *   cc -o hot_functions hot_functions.c $(pkg-config --cflags --libs retread)
 *   ./hot_functions perf.data
 */
#include <inttypes.h>
#include <retread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH = 1024,
    SLOTS = 1 << 20,
};

struct function {
    const char *name;
    uint64_t instructions;
};

/* A function's name is always the same string, so its address can be the key. */
static struct function functions[SLOTS];

static void check(retread_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s%s%s\n", error->cause, error->remedy ? "; " : "", error->remedy ? error->remedy : "");
    retread_error_free(error);
    exit(1);
}

static void count(const char *name)
{
    size_t slot = (uintptr_t)name % SLOTS;
    while (functions[slot].name && functions[slot].name != name)
        slot = (slot + 1) % SLOTS;
    functions[slot].name = name;
    functions[slot].instructions++;
}

static int hottest_first(const void *first, const void *second)
{
    uint64_t a = ((const struct function *)first)->instructions,
             b = ((const struct function *)second)->instructions;
    return (a < b) - (a > b);
}

int main(int argc, char **argv)
{
    retread_session *session;
    check(retread_open(argc > 1 ? argv[1] : "perf.data", NULL, &session));

    retread_query query;
    memset(&query, 0, sizeof(query));
    query.size = sizeof(query);
    query.kinds = RETREAD_INSTRUCTION;
    retread_cursor *cursor;
    check(retread_cursor_open(session, &query, &cursor));

    static retread_item items[BATCH];
    for (size_t read = 1; read;) {
        check(retread_read(cursor, items, sizeof(items[0]), BATCH, &read));
        for (size_t i = 0; i < read; i++) {
            retread_place place;
            place.size = sizeof(place);
            retread_resolve(cursor, &items[i], items[i].address, 0, &place);
            count(place.function ? place.function : "[unknown]");
        }
    }

    qsort(functions, SLOTS, sizeof(functions[0]), hottest_first);
    for (size_t i = 0; i < SLOTS && functions[i].name; i++)
        printf("%12" PRIu64 "  %s\n", functions[i].instructions, functions[i].name);
    const char *cause;
    for (size_t i = 0; (cause = retread_warning(session, i, NULL)); i++)
        fprintf(stderr, "warning: %s\n", cause);
    retread_cursor_close(cursor);
    retread_close(session);
    return 0;
}
