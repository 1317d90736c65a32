/* Address filters, which the decoder needs in order to know which direct branch turned tracing off. */
#include "decode/pt/config.h"

#define SEPARATORS " ,\n"

static bool take_char(char **next, char wanted)
{
    char *found = *next + strspn(*next, " ");
    if (*found == wanted)
        *next = found + 1;
    return *found == wanted;
}

static bool take_number(char **next, uint64_t *number)
{
    const char *start = *next;
    *number = strtoull(start, next, 0);
    return *next != start;
}

/* Steps over a word and its separator, which it turns into a terminator. */
static const char *take_word(char **next)
{
    char *word = *next + strspn(*next, SEPARATORS);
    *next = word + strcspn(word, SEPARATORS);
    if (**next)
        *(*next)++ = '\0';
    return word;
}

bool pt_filters_parse(struct pt_config *config)
{
    char *next = config->filter_paths = xstrdup(config->filter_text);
    for (const char *action; *(action = take_word(&next));) {
        struct pt_filter filter = {.stops = strcmp(action, "stop") == 0 || strcmp(action, "tracestop") == 0};
        if (!filter.stops && strcmp(action, "filter") != 0 && strcmp(action, "start") != 0)
            return false;
        if (!take_number(&next, &filter.start) ||
            (take_char(&next, '/') && !take_number(&next, &filter.size)))
            return false;
        if (take_char(&next, '@'))
            filter.path = take_word(&next);
        vec_push(&config->filters, filter);
    }
    return true;
}

bool pt_filters_exclude(const struct pt_config *config, const struct task *task, uint64_t address,
                        bool kernel)
{
    const struct mapping *mapping = kernel ? NULL : space_find(task->user, address);
    if (!kernel && !mapping)
        return false;
    uint64_t place = mapping ? mapping_position(mapping, address) : address;
    bool limited = false, inside = false;
    vec_for_each (filter, &config->filters) {
        bool same_file =
            mapping ? filter->path && strcmp(filter->path, mapping_name(mapping)) == 0 : !filter->path;
        bool holds = same_file && place - filter->start < filter->size;
        if (holds && filter->stops)
            return true;
        limited |= !filter->stops;
        inside |= holds;
    }
    return limited && !inside;
}
