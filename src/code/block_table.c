#include "code/block_table.h"

#include <stdlib.h>

struct block_table *block_table_create(void)
{
    return xcalloc(1, sizeof(struct block_table));
}

void block_table_destroy(struct block_table *table)
{
    if (table)
        block_table_clear(table);
    free(table);
}

static block_table_slot *add_page(struct block_table *table, uint32_t number)
{
    block_table_slot *slots = xcalloc(PAGE_BLOCKS, sizeof(*slots)), *others = NULL;
    if (!atomic_compare_exchange_strong(&table->pages[number], &others, slots)) {
        free(slots);
        return others;
    }
    unsigned count = table->page_count;
    while (count <= number && !atomic_compare_exchange_weak(&table->page_count, &count, number + 1))
        continue;
    return slots;
}

void block_table_set(struct block_table *table, step_t step, const void *value)
{
    const struct block_page *page = step_page(step);
    block_table_slot *slots = atomic_load_explicit(&table->pages[page->number], memory_order_acquire);
    if (!slots)
        slots = add_page(table, page->number);
    atomic_store_explicit(&slots[step_slot(step)], value, memory_order_release);
}

void block_table_clear(struct block_table *table)
{
    for (; table->page_count; table->page_count--)
        free(atomic_exchange(&table->pages[table->page_count - 1], NULL));
}
