#include "decode/coresight/snapshot/ini.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Removes space and quotation marks around TEXT, in place. */
static char *trim(char *text)
{
    text += strspn(text, " \t\r\"");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\"", text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

struct error *ini_parse(struct bytes contents, struct arena *arena, const struct ini_section **file)
{
    *file = NULL;
    if (contents.size > INI_MAX_SIZE)
        return error_new(ERROR_UNSUPPORTED, "it is larger than %d MB, the limit for a snapshot's .ini files",
                         INI_MAX_SIZE >> 20);
    if (!contents.size)
        return NULL;
    if (memchr(contents.data, 0, contents.size))
        return error_new(ERROR_DAMAGED, "it is not a text file");
    char *rest = arena_strndup(arena, (const char *)contents.data, contents.size);
    rest += strncmp(rest, "\xef\xbb\xbf", 3) ? 0 : 3; /* a byte order mark */
    const struct ini_section **next_section = file;
    const struct ini_entry **next_entry = NULL;
    for (size_t number = 1; rest; number++) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, ";#")] = '\0';
        line = trim(line);
        char *bracket = strchr(line, ']'), *equals = strchr(line, '=');
        if (line[0] == '[' && bracket) {
            *bracket = '\0';
            struct ini_section *section = arena_zalloc(arena, sizeof(*section));
            section->name = trim(line + 1);
            *next_section = section;
            next_section = &section->next;
            next_entry = &section->entries;
        } else if (equals && next_entry) {
            *equals = '\0';
            struct ini_entry *entry = arena_alloc(arena, sizeof(*entry));
            *entry = (struct ini_entry){.key = trim(line), .value = trim(equals + 1)};
            *next_entry = entry;
            next_entry = &entry->next;
        } else if (line[0]) {
            return error_new(ERROR_DAMAGED, "line %zu is neither a [section] nor a key=value in one", number);
        }
    }
    return NULL;
}

const struct ini_entry *ini_entries(const struct ini_section *file, const char *name)
{
    for (; file; file = file->next)
        if (!strcasecmp(file->name, name))
            return file->entries;
    return NULL;
}

const char *ini_value(const struct ini_entry *entries, const char *key)
{
    size_t length = strlen(key);
    for (; entries; entries = entries->next)
        if (!strncasecmp(entries->key, key, length) && (!entries->key[length] || entries->key[length] == '('))
            return entries->value;
    return "";
}

bool ini_number(const struct ini_entry *entries, const char *key, uint64_t *number)
{
    const char *value = ini_value(entries, key);
    char *end;
    errno = 0;
    uint64_t result = strtoull(value, &end, strncasecmp(value, "0x", 2) ? 10 : 16);
    if (!isdigit((unsigned char)value[0]) || *end || errno)
        return false;
    *number = result;
    return true;
}
