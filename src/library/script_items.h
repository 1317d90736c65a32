/* Turns what a cursor gives into the items of a query with RETREAD_QUERY_SCRIPT. */
#pragma once

#include "library/items.h"

struct script_reader;

/* It takes its cursor, session and kinds from READER, and leaves its end there. Destroy it even if this
 * fails. */
MUST_USE struct error *script_reader_create(struct item_reader *reader, const retread_query *query,
                                            struct script_reader **result);

/* SCRIPT may be NULL. */
void script_reader_destroy(struct script_reader *script);

/* Stores up to CAPACITY items of ITEM_SIZE bytes, and returns how many. */
size_t script_reader_read(struct script_reader *script, void *items, size_t item_size, size_t capacity);

bool script_reader_would_wait(struct script_reader *script);
