#include "cli/messages.h"

#include "base/hashmap.h"
#include "base/vec.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_LIST = 10
};

/* Like standard error itself, these belong to the process. */
static bool warnings_hidden;
static struct warnings *setting_warnings;

static void add_line(struct text *out, const char *start, const char *message)
{
    text_add_string(out, start);
    text_add_name(out, message, 0);
    text_add_char(out, '\n');
}

static void flush(struct text *text)
{
    if (text->size)
        fwrite(text->data, 1, text->size, stderr);
    text_free(text);
}

void report_message(const char *message)
{
    struct text out = {0};
    add_line(&out, "retread: ", message);
    flush(&out);
}

/* Some messages about fields are perf's, and have two lines. Any other newline is part of a name. */
static char *find_line_break(char *message)
{
    static const char of_fields[] = "Display of ";
    char *last = strrchr(message, '\n');
    bool is_perfs = last && (strncmp(message, of_fields, strlen(of_fields)) == 0 ||
                             strstr(last, "\nHint: run 'perf record "));
    return is_perfs ? last : NULL;
}

int error_report(struct error *error)
{
    if (!error)
        return 0;
    char *message = error_text(error), *second = find_line_break(message);
    if (second)
        *second++ = '\0';
    struct text out = {0};
    add_line(&out, "retread: ", message);
    if (second)
        add_line(&out, "", second);
    flush(&out);
    free(message);
    error_free(error);
    return 1;
}

/* A warning in the list of its kind. */
struct listed_warning {
    const struct warning *warning;
    const char *shared_remedy; /* NULL unless others have the same */
    size_t place;              /* in the order of their texts */
};

/* Those that share a remedy come first, so that it is clear how far up it reaches. */
static int compare_listed(const void *left, const void *right)
{
    const struct listed_warning *a = left, *b = right;
    int order = a->shared_remedy && b->shared_remedy ? strcmp(a->shared_remedy, b->shared_remedy)
                                                     : !a->shared_remedy - !b->shared_remedy;
    return order ? order : COMPARE(a->place, b->place);
}

static void add_warning(struct text *out, const char *start, const struct warning *warning)
{
    CLEANUP(text_free) struct text line = {0};
    warning_text(warning, &line);
    add_line(out, start, text_string(&line));
}

/* Adds COUNT warnings that have the same shared remedy, or none. */
static void add_list(struct text *out, const struct listed_warning *list, size_t count)
{
    size_t shown = count > LONGEST_LIST + 1 ? LONGEST_LIST : count;
    for (size_t i = 0; i < shown; i++) {
        if (list->shared_remedy)
            add_line(out, "  - ", list[i].warning->cause);
        else
            add_warning(out, "  - ", list[i].warning);
    }
    /* The command check takes no filters and reads no source. */
    bool checked = list->warning->kind != WARNING_OPTION && list->warning->kind != WARNING_MISSING_SOURCE;
    if (shown < count)
        text_printf(out, "  - and %zu more%s\n", count - shown,
                    checked ? "; 'retread check' lists them all" : "");
    if (list->shared_remedy)
        add_line(out, "    For these: ", list->shared_remedy);
}

static void add_kind(struct text *out, struct listed_warning *list, size_t count)
{
    if (count == 1) {
        add_warning(out, "retread: ", list->warning);
        return;
    }
    struct strmap first = {0}; /* the first warning with each remedy */
    for (struct listed_warning *item = list; item < list + count; item++) {
        const char *remedy = item->warning->remedy;
        struct listed_warning *leader = remedy ? strmap_get(&first, remedy) : NULL;
        if (leader)
            item->shared_remedy = leader->shared_remedy = leader->warning->remedy;
        else if (remedy)
            strmap_put(&first, remedy, item);
    }
    strmap_free(&first);
    qsort(list, count, sizeof(*list), compare_listed);
    text_printf(out, "retread: %s:\n", warning_kind_title(list->warning->kind));
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && list[end].shared_remedy == list[start].shared_remedy)
            end++;
        add_list(out, list + start, end - start);
    }
}

void warnings_print(struct warnings *warnings)
{
    if (warnings_hidden)
        return;
    size_t count;
    const struct warning **sorted = warnings_sorted(warnings, &count);
    VEC(struct listed_warning) list = {0};
    struct text out = {0};
    for (size_t kind = 0, done = 0; done < count; kind++, done += list.count) {
        list.count = 0;
        for (size_t i = 0; i < count; i++)
            if (sorted[i]->kind == kind)
                vec_push(&list, (struct listed_warning){.warning = sorted[i], .place = i});
        if (list.count)
            add_kind(&out, list.items, list.count);
    }
    flush(&out);
    vec_free(&list);
    free(sorted);
}

void warnings_hide(void)
{
    warnings_hidden = true;
}

bool warnings_are_hidden(void)
{
    return warnings_hidden;
}

void warn_of_setting(const char *message)
{
    if (!setting_warnings)
        setting_warnings = warnings_create();
    warnings_put(setting_warnings, &(struct warning){WARNING_OPTION, message});
}

void setting_warnings_print(void)
{
    if (setting_warnings)
        warnings_print(setting_warnings);
    warnings_destroy(setting_warnings);
    setting_warnings = NULL;
}
