/* A pointer for each block, for one consumer whose threads share it. All are NULL at first. */
#pragma once

#include "code/links.h"

typedef _Atomic(const void *) block_table_slot;

struct block_table {
    _Atomic(block_table_slot *) pages[MOST_BLOCK_PAGES]; /* each is made when it is first set */
    atomic_uint page_count;                              /* none from here on has been made */
};

ALLOCATOR struct block_table *block_table_create(void);
void block_table_destroy(struct block_table *table);

static inline const void *block_table_get(struct block_table *table, const struct block *block)
{
    const struct block_page *page = block_page(block);
    block_table_slot *slots = atomic_load_explicit(&table->pages[page->number], memory_order_acquire);
    return LIKELY(slots) ? atomic_load_explicit(&slots[block - page->blocks], memory_order_acquire) : NULL;
}

void block_table_set(struct block_table *table, const struct block *block, const void *value);

/* Makes every pointer NULL again. No other thread may be using TABLE. */
void block_table_clear(struct block_table *table);
