/* What the entries of a report can be told apart by, in perf's words. */
#pragma once

#include "profile/path_counter.h"

struct sort_key {
    const char *name, *title;
    enum {
        KEY_OF_CONTEXT,
        KEY_OF_BRANCH, /* also of the context */
        KEY_OF_LOCATION,
    } kind;
    enum key_value {
        VALUE_COMM,
        VALUE_THREAD,
        VALUE_CPU,
        VALUE_TIME,
        VALUE_PREDICTION,
        VALUE_CYCLES,
        VALUE_DSO,
        VALUE_SYMBOL,
        VALUE_LINE,
        VALUE_FILE,
    } value;
    bool is_target; /* of a branch, and not its source */
};

enum {
    MOST_SORT_KEYS = 15
};

/* None is there twice. */
typedef VEC(const struct sort_key *) sort_keys;

/* Appends the keys in LIST, which has commas. As in perf, the start of a name will do. */
MUST_USE struct error *sort_keys_parse(const char *list, sort_keys *keys);

/* What must be counted apart for KEYS. Time goes by INTERVAL. */
struct path_detail sort_keys_detail(const sort_keys *keys, uint64_t interval);

bool sort_keys_need_branches(const sort_keys *keys);

/* The location that KEY describes, of an entry with these; NULL if it describes none. */
const struct location *sort_key_location(const struct sort_key *key, const struct paths *paths,
                                         const struct path_context *context, const struct location *location);

/* Appends the value of KEY, escaped. A key needs only the one of CONTEXT and LOCATION that it is of. */
void sort_key_write(const struct sort_key *key, const struct paths *paths, const struct path_context *context,
                    const struct location *location, struct text *out);

/* Appends a line that is the same for two entries just if KEY cannot tell them apart. */
void sort_key_identify(const struct sort_key *key, const struct paths *paths,
                       const struct path_context *context, const struct location *location, struct text *out);
