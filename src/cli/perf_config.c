#include "cli/perf_config.h"

#include "base/file.h"
#include "base/vec.h"
#include "cli/messages.h"
#include "image/line_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

struct config_entry {
    const char *section, *key;
    const char *value; /* NULL if the key stands alone, which means true */
    const char *path;
    size_t line;
};

/* Like the environment, the configuration belongs to the process. */
static VEC(struct config_entry) entries;
static struct arena arena;

PRINTF_LIKE(1) static void warn(const char *format, ...)
{
    CLEANUP(text_free) struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    warn_of_setting(text_string(&message));
}

static bool ends_line(char c)
{
    return !c || c == '#' || c == ';';
}

/* Takes quotes, escapes and a comment off the value at NEXT. NULL if it is malformed. */
static const char *read_value(struct line_reader *reader, const char *next)
{
    static const char escapes[] = "\\\"ntb", meanings[] = "\\\"\n\t\b";
    CLEANUP(text_free) struct text value = {0};
    size_t kept = 0; /* its size without the blanks at the end */
    bool quoted = false;
    while (next && *next && (quoted || !ends_line(*next))) {
        char c = *next++;
        if (c == '"') {
            quoted = !quoted;
        } else if (c == '\\' && !*next) {
            next = line_next(reader);
        } else if (c == '\\') {
            const char *escape = strchr(escapes, *next++);
            if (!escape)
                return NULL;
            text_add_char(&value, meanings[escape - escapes]);
        } else {
            text_add_char(&value, c);
        }
        kept = quoted || !isblank((unsigned char)c) ? value.size : kept;
    }
    return quoted ? NULL : arena_strndup(&arena, text_string(&value), kept);
}

/* A line may have a [section], then a key, then "= value". ENTRY has the section so far. */
static bool read_line(struct line_reader *reader, char *line, struct config_entry *entry)
{
    if (*line == '[') {
        char *name = skip_blanks(line + 1), *end = strchr(name, ']');
        entry->section = NULL;
        if (!end)
            return false;
        line = skip_blanks(end + 1);
        while (end > name && isblank((unsigned char)end[-1]))
            end--;
        *end = '\0';
        entry->section = name;
    }
    if (ends_line(*line))
        return true;
    size_t length = strcspn(line, "=#; \t");
    char *rest = skip_blanks(line + length);
    if (!entry->section || !isalpha((unsigned char)*line) || (*rest != '=' && !ends_line(*rest)))
        return false;
    entry->key = arena_strndup(&arena, line, length);
    entry->value = NULL;
    if (*rest == '=' && !(entry->value = read_value(reader, skip_blanks(rest + 1))))
        return false;
    vec_push(&entries, *entry);
    return true;
}

static void read_config(const char *path, bool must_exist)
{
    CLEANUP(text_free) struct text contents = {0};
    int result = read_file(path, &contents);
    if (result && (must_exist || access(path, F_OK) == 0) && strcmp(path, "/dev/null") != 0)
        warn("cannot read perf's settings in %s: %s", path, open_failure_text(result));
    if (result)
        return;
    struct line_reader reader = line_reader_make(text_bytes(&contents), &arena);
    struct config_entry entry = {.path = arena_strdup(&arena, path)};
    for (char *line; (line = line_next(&reader));) {
        entry.line = reader.number;
        if (!read_line(&reader, line, &entry))
            warn("%s: line %zu is neither a [section] nor a 'key = value' in one, and was left out", path,
                 entry.line);
    }
}

/* Reads a truth value into FLAG, unless TEXT is none. */
static bool read_flag(const char *text, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    char *end;
    long number = strtol(text, &end, 0);
    *flag = *end ? *flag : number != 0;
    return !*end;
}

static bool is_set_in_environment(const char *name)
{
    const char *value = getenv(name);
    bool set = value != NULL;
    if (value)
        read_flag(value, &set);
    return set;
}

void perf_config_load(void)
{
    const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
    if (only) {
        read_config(only, *only);
        return;
    }
    if (!is_set_in_environment("PERF_CONFIG_NOSYSTEM"))
        read_config("/etc/perfconfig", false);
    if (!home || !*home || is_set_in_environment("PERF_CONFIG_NOGLOBAL"))
        return;
    char *path = xasprintf("%s/.perfconfig", home);
    struct stat status;
    /* Under sudo it may be another user's, who must not choose the files that root reads. */
    if (stat(path, &status) == 0 && status.st_uid && status.st_uid != geteuid())
        warn("%s belongs to another user, and was not read", path);
    else
        read_config(path, false);
    free(path);
}

static const struct config_entry *find(const char *section, const char *key)
{
    for (size_t i = entries.count; i--;)
        if (strcasecmp(entries.items[i].section, section) == 0 && strcasecmp(entries.items[i].key, key) == 0)
            return &entries.items[i];
    return NULL;
}

void perf_config_reject(const char *section, const char *key, const char *expected)
{
    const struct config_entry *entry = find(section, key);
    if (entry)
        warn("%s: line %zu was left out, as %s.%s needs %s, not '%s'", entry->path, entry->line, section, key,
             expected, entry->value ? entry->value : "");
}

const char *perf_config_text(const char *section, const char *key)
{
    const struct config_entry *entry = find(section, key);
    if (entry && !entry->value)
        perf_config_reject(section, key, "a value");
    return entry ? entry->value : NULL;
}

bool perf_config_flag(const char *section, const char *key, bool otherwise)
{
    const struct config_entry *entry = find(section, key);
    if (entry && !read_flag(entry->value ? entry->value : "true", &otherwise))
        perf_config_reject(section, key, "true or false");
    return otherwise;
}

long perf_config_number(const char *section, const char *key, long otherwise)
{
    const char *text = perf_config_text(section, key);
    if (!text)
        return otherwise;
    char *end;
    long number = strtol(text, &end, 0);
    if (end > text && !*end)
        return number;
    perf_config_reject(section, key, "a number");
    return otherwise;
}
