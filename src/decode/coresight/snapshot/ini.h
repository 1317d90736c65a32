/* The .ini files that describe a snapshot. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum {
    INI_MAX_SIZE = 4 << 20,
};

struct ini_entry {
    const char *key, *value;
    const struct ini_entry *next;
};

/* A file is the list of its sections, in order. */
struct ini_section {
    const char *name;
    const struct ini_entry *entries;
    const struct ini_section *next;
};

/* Parses CONTENTS into ARENA. The error does not name the file. */
MUST_USE struct error *ini_parse(struct bytes contents, struct arena *arena, const struct ini_section **file);

/* The entries of the first section called NAME; NULL if there is none. Names and keys ignore case. */
const struct ini_entry *ini_entries(const struct ini_section *file, const char *name);

/* The first value of KEY, or "". Anything in brackets after a key, as in "TRCIDR0(0x078)", does not count. */
const char *ini_value(const struct ini_entry *entries, const char *key);

/* Reads the decimal or hexadecimal value of KEY. False, with *NUMBER as it was, if it has no such value. */
bool ini_number(const struct ini_entry *entries, const char *key, uint64_t *number);
