#include "base/warnings.h"

#include "base/arena.h"
#include "base/hashmap.h"
#include "base/vec.h"

#include <pthread.h>

struct kept_warning {
    struct warning warning;
    const char *text; /* as warning_text() gives it */
};

struct warnings {
    pthread_mutex_t lock;
    struct strmap by_text;
    VEC(const struct warning *) list;
    struct arena arena;
};

const char *warning_kind_title(enum warning_kind kind)
{
    switch (kind) {
    case WARNING_MISSING_FILE:
        return "some code, names or debug data could not be found";
    case WARNING_MISSING_SOURCE:
        return "some source could not be found";
    case WARNING_DOUBTFUL_FILE:
        return "some files may not be the recorded ones";
    case WARNING_DAMAGED_FILE:
        return "some files are damaged";
    case WARNING_LOST_DATA:
        return "the recording lacks some of what happened";
    case WARNING_TRACE_GAPS:
        return "parts of the trace could not be followed";
    case WARNING_UNSUPPORTED:
        return "some things are not supported";
    case WARNING_TIME:
        return "some times are in doubt";
    case WARNING_OPTION:
        return "some options or settings may not do what was meant";
    case WARNING_LEFT_OUT:
        break;
    }
    return "some things are not shown";
}

void warning_text(const struct warning *warning, struct text *out)
{
    text_add_string(out, warning->cause);
    if (warning->remedy)
        text_printf(out, "; %s", warning->remedy);
}

struct warnings *warnings_create(void)
{
    struct warnings *warnings = xcalloc(1, sizeof(*warnings));
    pthread_mutex_init(&warnings->lock, NULL);
    return warnings;
}

void warnings_destroy(struct warnings *warnings)
{
    if (!warnings)
        return;
    vec_free(&warnings->list);
    strmap_free(&warnings->by_text);
    arena_free(&warnings->arena);
    pthread_mutex_destroy(&warnings->lock);
    free(warnings);
}

void warnings_put(struct warnings *warnings, const struct warning *warning)
{
    if (!warnings)
        return;
    CLEANUP(text_free) struct text text = {0};
    warning_text(warning, &text);

    pthread_mutex_lock(&warnings->lock);
    if (!strmap_get(&warnings->by_text, text_string(&text))) {
        struct arena *arena = &warnings->arena;
        struct kept_warning *kept = arena_alloc(arena, sizeof(*kept));
        *kept = (struct kept_warning){
            {warning->kind, arena_strdup(arena, warning->cause),
             warning->remedy ? arena_strdup(arena, warning->remedy) : NULL},
            arena_strdup(arena, text_string(&text)),
        };
        strmap_put(&warnings->by_text, kept->text, kept);
        vec_push(&warnings->list, &kept->warning);
    }
    pthread_mutex_unlock(&warnings->lock);
}

void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *remedy, const char *format,
                  ...)
{
    CLEANUP(text_free) struct text cause = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&cause, format, arguments);
    va_end(arguments);
    warnings_put(warnings, &(struct warning){kind, text_string(&cause), remedy});
}

void warnings_add_error(struct warnings *warnings, const char *prefix, const struct error *error)
{
    warnings_add(warnings, error->kind == ERROR_UNSUPPORTED ? WARNING_UNSUPPORTED : WARNING_DAMAGED_FILE,
                 error->remedy, "%s%s", prefix, error->cause);
}

const struct warning *warnings_at(struct warnings *warnings, size_t index)
{
    pthread_mutex_lock(&warnings->lock);
    const struct warning *warning = index < warnings->list.count ? warnings->list.items[index] : NULL;
    pthread_mutex_unlock(&warnings->lock);
    return warning;
}

static const char *text_of(const void *element)
{
    return CONTAINER_OF(*(const struct warning *const *)element, const struct kept_warning, warning)->text;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(text_of(a), text_of(b));
}

const struct warning **warnings_sorted(struct warnings *warnings, size_t *count)
{
    pthread_mutex_lock(&warnings->lock);
    *count = warnings->list.count;
    const struct warning **sorted = xcalloc(*count, sizeof(*sorted));
    for (size_t i = 0; i < *count; i++)
        sorted[i] = warnings->list.items[i];
    pthread_mutex_unlock(&warnings->lock);
    qsort(sorted, *count, sizeof(*sorted), compare_texts);
    return sorted;
}
