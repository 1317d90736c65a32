#include "image/name_filter.h"

#include "base/file.h"
#include "base/hashmap.h"
#include "base/spelling.h"
#include "base/vec.h"
#include "image/function_name.h"
#include "image/line_reader.h"

#include <ctype.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    RECENT_ANSWERS = 1 << 13,
    MAX_SCOPES = 64,      /* that can be left out of a name */
    MAX_SUGGESTIONS = 12, /* each takes a pass over all names */
    MAX_LIST_SIZE = 256 << 20,
};

struct name_pattern {
    const char *text;
    const char *glob; /* or NULL */
    atomic_bool matched;
};

struct list_item {
    const char *text;
    bool is_file;
    VEC(struct name_pattern *) patterns;
};

struct name_filter {
    const char *option;
    enum name_kind kind;
    VEC(struct list_item) items;
    VEC(struct name_pattern *) patterns, globs;
    struct strmap by_text;
    _Atomic uint64_t recent[RECENT_ANSWERS]; /* twice the address of a name, and one more if it matches */

    pthread_mutex_t lock;
    struct strmap answers; /* for each name that was asked about, a bool */
    struct arena arena;
};

/* Returns the pattern with that text, which is the earlier one if there are two. */
static struct name_pattern *add_pattern(struct name_filter *filter, const char *text, size_t length)
{
    struct name_pattern *pattern = arena_zalloc(&filter->arena, sizeof(*pattern));
    pattern->text = arena_strndup(&filter->arena, text, length);
    struct name_pattern *earlier = strmap_get(&filter->by_text, pattern->text);
    if (earlier)
        return earlier;
    strmap_put(&filter->by_text, pattern->text, pattern);
    vec_push(&filter->patterns, pattern);
    CLEANUP(text_free) struct text glob = {0};
    if (filter->kind == NAMES_OF_FUNCTIONS && function_name_write_glob(pattern->text, &glob)) {
        pattern->glob = arena_strdup(&filter->arena, text_string(&glob));
        vec_push(&filter->globs, pattern);
    }
    return pattern;
}

static size_t without_blanks(const char *text, size_t length)
{
    while (length && isblank((unsigned char)text[length - 1]))
        length--;
    return length;
}

static struct error *add_file(struct name_filter *filter, struct list_item *item)
{
    const char *path = item->text + strlen(LIST_FILE_PREFIX);
    CLEANUP(text_free) struct text contents = {0};
    int result = read_stream(path, MAX_LIST_SIZE, &contents);
    if (result < 0)
        return error_new(ERROR_SYSTEM, "cannot read the list of names in %s: %s", path,
                         open_failure_text(result));
    struct line_reader reader = line_reader_make(text_bytes(&contents), &filter->arena);
    for (char *line; (line = line_next(&reader));)
        vec_push(&item->patterns, add_pattern(filter, line, without_blanks(line, strlen(line))));
    return NULL;
}

struct error *name_filter_create(const char *option, const char *list, enum name_kind kind,
                                 struct name_filter **created)
{
    struct name_filter *filter = *created = list ? xcalloc(1, sizeof(*filter)) : NULL;
    if (!filter)
        return NULL;
    filter->option = option;
    filter->kind = kind;
    pthread_mutex_init(&filter->lock, NULL);
    bool of_functions = kind == NAMES_OF_FUNCTIONS || kind == NAMES_OF_SYMBOLS;
    struct error *error = NULL;
    for (size_t length; !error && *(list += strspn(list, of_functions ? ", " : ",")); list += length) {
        bool is_file = strncmp(list, LIST_FILE_PREFIX, strlen(LIST_FILE_PREFIX)) == 0;
        length = of_functions && !is_file ? function_name_length(list) : strcspn(list, ",");
        struct list_item item = {arena_strndup(&filter->arena, list, length), is_file};
        if (is_file)
            error = add_file(filter, &item);
        else
            vec_push(&item.patterns,
                     add_pattern(filter, list, of_functions ? without_blanks(list, length) : length));
        vec_push(&filter->items, item);
    }
    if (error) {
        name_filter_destroy(filter);
        *created = NULL;
    }
    return error;
}

void name_filter_add_whole(struct name_filter *filter, const char *list)
{
    struct name_pattern *whole = add_pattern(filter, list, strlen(list));
    vec_for_each (item, &filter->items)
        vec_push(&item->patterns, whole);
}

void name_filter_destroy(struct name_filter *filter)
{
    if (!filter)
        return;
    vec_for_each (item, &filter->items)
        vec_free(&item->patterns);
    vec_free(&filter->items);
    vec_free(&filter->patterns);
    vec_free(&filter->globs);
    strmap_free(&filter->by_text);
    strmap_free(&filter->answers);
    arena_free(&filter->arena);
    pthread_mutex_destroy(&filter->lock);
    free(filter);
}

static bool mark(struct name_pattern *pattern)
{
    if (pattern && !atomic_load_explicit(&pattern->matched, memory_order_relaxed))
        atomic_store_explicit(&pattern->matched, true, memory_order_relaxed);
    return pattern != NULL;
}

/* Marks every pattern that fits SPELLING. One that starts with "::" fits only a spelling that does. */
static bool try_spelling(struct name_filter *filter, const char *spelling)
{
    bool matched = mark(strmap_get(&filter->by_text, spelling));
    vec_for_each (pattern, &filter->globs)
        if ((*spelling == ':') == (*(*pattern)->glob == ':') && fnmatch((*pattern)->glob, spelling, 0) == 0)
            matched = mark(*pattern);
    return matched;
}

static bool try_name(struct name_filter *filter, const char *name)
{
    bool matched = try_spelling(filter, name);
    CLEANUP(text_free) struct text text = {0};
    for (enum name_form form = 0; filter->kind == NAMES_OF_FUNCTIONS && form < NAME_FORM_COUNT; form++) {
        text.size = 0;
        text_add_string(&text, "::");
        function_name_write(name, form, &text);
        const char *rest = text_string(&text);
        for (size_t scopes = 0; rest && scopes < MAX_SCOPES; rest = function_name_unqualify(rest), scopes++)
            matched |= try_spelling(filter, rest);
    }
    return matched;
}

bool name_filter_matches(struct name_filter *filter, const char *name)
{
    static const bool answers[] = {false, true};
    uint64_t address = (uintptr_t)name;
    _Atomic uint64_t *slot = &filter->recent[hash_u64(address) % RECENT_ANSWERS];
    uint64_t recent = atomic_load_explicit(slot, memory_order_relaxed);
    if (LIKELY((recent ^ address * 2) < 2))
        return recent & 1;

    pthread_mutex_lock(&filter->lock);
    const bool *answer = strmap_get(&filter->answers, name);
    if (!answer) {
        answer = &answers[try_name(filter, name)];
        strmap_put(&filter->answers, arena_strdup(&filter->arena, name), (void *)answer);
    }
    pthread_mutex_unlock(&filter->lock);
    atomic_store_explicit(slot, address * 2 + *answer, memory_order_relaxed);
    return *answer;
}

const char *name_filter_at(const struct name_filter *filter, size_t index)
{
    return filter && index < filter->patterns.count ? filter->patterns.items[index]->text : NULL;
}

void name_filter_mark(struct name_filter *filter, size_t index)
{
    mark(filter->patterns.items[index]);
}

static const char *bare_name(const char *name, struct arena *arena)
{
    CLEANUP(text_free) struct text bare = {0};
    function_name_write(name, NAME_BARE, &bare);
    return arena_strdup(arena, text_string(&bare));
}

static char *suggest(const struct name_filter *filter, const struct name_pattern *pattern)
{
    CLEANUP(arena_free) struct arena arena = {0};
    bool of_functions = filter->kind == NAMES_OF_FUNCTIONS;
    const char *typed = pattern->text + strspn(pattern->text, ":*");
    typed = arena_strndup(&arena, typed, pattern->glob ? strcspn(typed, "*?[") : strlen(typed));
    struct near_names near = {of_functions ? bare_name(typed, &arena) : typed};
    /* Someone who gave parameters may have got just those wrong. */
    bool in_full = !of_functions || strcmp(near.typed, typed) != 0;
    map_for_each (slot, &filter->answers) {
        const char *bare = of_functions ? bare_name(slot->key, &arena) : slot->key, *rest = bare;
        for (size_t scopes = 0; rest && scopes < MAX_SCOPES; rest = function_name_unqualify(rest), scopes++)
            near_names_offer(&near, in_full ? slot->key : bare, rest);
    }
    return near_names_question(&near);
}

static bool has_matched(const struct list_item *item)
{
    vec_for_each (pattern, &item->patterns)
        if ((*pattern)->matched)
            return true;
    return false;
}

bool name_filter_report(struct name_filter *filter, struct warnings *warnings)
{
    static const char *const subjects[] = {[NAMES_OF_FUNCTIONS] = "function",
                                           [NAMES_OF_SYMBOLS] = "function",
                                           [NAMES_OF_FILES] = "program or library",
                                           [NAMES_OF_THREADS] = "thread"};
    if (!filter)
        return true;
    if (!filter->patterns.count) {
        warnings_add(warnings, WARNING_OPTION, NULL, "%s matches nothing, as its list is empty",
                     filter->option);
        return false;
    }
    size_t count = 0;
    vec_for_each (item, &filter->items) {
        if (has_matched(item))
            continue;
        char *question = count++ < MAX_SUGGESTIONS && item->patterns.count
                             ? suggest(filter, item->patterns.items[0])
                             : NULL;
        warnings_add(warnings, WARNING_OPTION, question,
                     item->is_file ? "%s: no line of '%s' matches a %s that was seen"
                                   : "%s: '%s' matches no %s that was seen",
                     filter->option, item->text, subjects[filter->kind]);
        free(question);
    }
    return count < filter->items.count;
}

char *name_filter_suggest(struct name_filter *filter)
{
    vec_for_each (pattern, &filter->patterns)
        if (!(*pattern)->matched)
            return suggest(filter, *pattern);
    return NULL;
}

bool name_filter_was_asked(const struct name_filter *filter)
{
    return filter && filter->answers.count;
}
