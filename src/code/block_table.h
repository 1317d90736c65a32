/* A pointer for each block, for one consumer whose threads share it. All are NULL at first. */
#pragma once

#include "code/step.h"

typedef _Atomic(const void *) block_table_slot;

struct block_table {
    _Atomic(block_table_slot *) pages[MOST_BLOCK_PAGES]; /* each is made when it is first set */
    atomic_uint page_count;                              /* none from here on has been made */
};

ALLOCATOR struct block_table *block_table_create(void);
void block_table_destroy(struct block_table *table);

static inline const void *block_table_get(struct block_table *table, step_t step)
{
    block_table_slot *slots =
        atomic_load_explicit(&table->pages[step_page(step)->number], memory_order_acquire);
    return LIKELY(slots) ? atomic_load_explicit(&slots[step_slot(step)], memory_order_acquire) : NULL;
}

void block_table_set(struct block_table *table, step_t step, const void *value);

/* Makes every pointer NULL again. No other thread may be using TABLE. */
void block_table_clear(struct block_table *table);
