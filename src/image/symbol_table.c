#include "image/symbol_table.h"

#include "base/search.h"

#include <elf.h>

enum {
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    PAGE = 4096,
    LOOK_AHEAD = 16,
};

/* Orders the indexes in FROM by one digit of their STARTS, keeping the order of equals. */
static void sort_by_digit(const uint64_t *starts, const uint32_t *from, uint32_t *to, size_t count,
                          unsigned shift)
{
    uint32_t places[DIGIT_VALUES + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(starts[i] >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(starts[from[i]] >> shift) % DIGIT_VALUES]++] = from[i];
}

/* Returns the indexes of SYMBOLS in order of start, for the caller to free. */
static uint32_t *radix_sort(const struct symbol *symbols, size_t count)
{
    uint64_t *starts = xreallocarray(NULL, count, sizeof(*starts)), varying = 0;
    uint32_t *order = xreallocarray(NULL, count, sizeof(*order)),
             *spare = xreallocarray(NULL, count, sizeof(*spare));
    for (uint32_t i = 0; i < count; i++) {
        starts[i] = symbols[i].start;
        order[i] = i;
        varying |= starts[i] ^ starts[0];
    }
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGIT_VALUES == 0)
            continue;
        sort_by_digit(starts, order, spare, count, shift);
        uint32_t *used = order;
        order = spare;
        spare = used;
    }
    free(spare);
    free(starts);
    return order;
}

/* Moves each symbol to its place by following the cycles of the permutation, which needs no second array. */
static void permute(struct symbol *symbols, uint32_t *order, size_t count)
{
    for (uint32_t first = 0; first < count; first++) {
        if (order[first] == first)
            continue;
        struct symbol displaced = symbols[first];
        for (uint32_t place = first, source = UINT32_MAX; source != first; place = source) {
            source = order[place];
            order[place] = place;
            symbols[place] = source == first ? displaced : symbols[source];
        }
    }
}

/* Merges the first HEAD symbols, which are sorted, with the rest, taken in ORDER. */
static void merge(struct symbol *symbols, size_t head, const uint32_t *order, size_t tail)
{
    struct symbol *added = xreallocarray(NULL, tail, sizeof(*added));
    for (size_t i = 0; i < tail; i++)
        added[i] = symbols[head + order[i]];
    for (struct symbol *place = symbols + head + tail; tail;)
        *--place = head && symbols[head - 1].start > added[tail - 1].start ? symbols[--head] : added[--tail];
    free(added);
}

void symbol_table_sort(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t count = table->symbols.count, head = 1;
    while (head < count && symbols[head - 1].start <= symbols[head].start)
        head++;
    if (head >= count)
        return;
    /* A sorted table often gains some more: those of .dynsym, then the PLT stubs. */
    if (head < count / 4)
        head = 0;
    uint32_t *order = radix_sort(symbols + head, count - head);
    if (head)
        merge(symbols, head, order, count - head);
    else
        permute(symbols, order, count);
    free(order);
}

/* True for equal names, and for variants of a constructor or destructor, which demangle alike. */
static bool read_alike(const char *a, const char *b)
{
    if (strcmp(a, b) == 0)
        return true;
    size_t i = 0;
    while (a[i] == b[i])
        i++;
    return i > 2 && a[0] == '_' && a[1] == 'Z' && (a[i - 1] == 'C' || a[i - 1] == 'D') && a[i] && b[i] &&
           strchr("012", a[i]) && strchr("012", b[i]) && strcmp(a + i + 1, b + i + 1) == 0;
}

static int merit(const struct symbol *symbol)
{
    int by_binding = symbol->binding == STB_GLOBAL ? 2 : symbol->binding != STB_WEAK;
    return (symbol->size ? 4 : 0) + by_binding;
}

/* perf prefers a size, then a strong binding, then fewer leading underscores, then a longer name. */
static bool is_better_alias(const struct symbol *rival, const struct symbol *holder)
{
    if (merit(rival) != merit(holder))
        return merit(rival) > merit(holder);
    if (rival->raw_name == holder->raw_name || read_alike(rival->raw_name, holder->raw_name))
        return false;
    const char *held = symbol_name(holder);
    size_t rival_underscores = strspn(symbol_name(rival), "_"), held_underscores = strspn(held, "_");
    if (rival_underscores != held_underscores)
        return rival_underscores < held_underscores;
    if (symbol_name_length(rival) != symbol_name_length(holder))
        return symbol_name_length(rival) > symbol_name_length(holder);
    return strncmp(held, "SyS", 3) == 0 || strncmp(held, "compat_SyS", 10) == 0;
}

void symbol_table_settle(struct symbol_table *table)
{
    symbol_table_sort(table);
    struct symbol *symbols = table->symbols.items;
    size_t count = table->symbols.count, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct symbol *symbol = &symbols[i], *holder = kept ? &symbols[kept - 1] : NULL;
        /* Aliases are compared by name, and the names lie scattered over the file. */
        if (i + LOOK_AHEAD + 1 < count && symbol[LOOK_AHEAD].start == symbol[LOOK_AHEAD + 1].start) {
            __builtin_prefetch(symbol[LOOK_AHEAD].raw_name);
            __builtin_prefetch(symbol[LOOK_AHEAD + 1].raw_name);
        }
        if (!symbol->size)
            symbol->flags |= SYMBOL_UNSIZED;
        if (!symbol->size && i + 1 < count)
            symbol->size = symbol[1].start - symbol->start;
        else if (!symbol->size)
            symbol->size = MIN(-symbol->start % PAGE + PAGE, UINT64_MAX - symbol->start);

        if (!holder || holder->start != symbol->start) {
            symbols[kept++] = *symbol;
            continue;
        }
        uint8_t shared_flags = (holder->flags | symbol->flags) & (SYMBOL_IFUNC | SYMBOL_THUMB);
        if (is_better_alias(symbol, holder)) {
            symbol_release(holder);
            *holder = *symbol;
        } else {
            symbol_release(symbol);
        }
        holder->flags |= shared_flags;
    }
    table->symbols.count = kept;
}

static bool holds(const struct symbol *symbol, uint64_t position)
{
    return position - symbol->start < symbol->size || position == symbol->start;
}

static void free_index(struct symbol_table *table)
{
    free(table->starts);
    free(table->enclosing);
    free(table->buckets);
}

/* Makes the rest of the index from `starts`. */
static void index_starts(struct symbol_table *table)
{
    const struct symbol *symbols = table->symbols.items;
    const uint64_t *starts = table->starts;
    size_t count = table->symbols.count;
    uint64_t span = starts[count - 1] - starts[0];
    for (table->shift = 0; span >> table->shift > count;)
        table->shift++;
    table->bucket_count = (size_t)(span >> table->shift) + 1;
    table->enclosing = xreallocarray(NULL, count, sizeof(*table->enclosing));
    table->buckets = xcalloc(table->bucket_count + 1, sizeof(*table->buckets));

    for (uint32_t i = 0; i < count; i++) {
        uint32_t outer = i;
        while (outer && !holds(&symbols[outer - 1], starts[i]))
            outer = table->enclosing[outer - 1];
        table->enclosing[i] = outer;
        table->buckets[((starts[i] - starts[0]) >> table->shift) + 1]++;
    }
    for (size_t i = 1; i <= table->bucket_count; i++)
        table->buckets[i] += table->buckets[i - 1];
}

void symbol_table_index(struct symbol_table *table)
{
    size_t count = table->symbols.count;
    if (!count || table->is_log)
        return;
    symbol_table_sort(table);
    free_index(table);
    table->starts = xreallocarray(NULL, count, sizeof(*table->starts));
    for (size_t i = 0; i < count; i++)
        table->starts[i] = table->symbols.items[i].start;
    index_starts(table);
}

/* A heap of the indexes of symbols, with the highest first. */
typedef VEC(uint32_t) index_heap;

static void heap_add(index_heap *heap, uint32_t index)
{
    vec_reserve(heap, 1);
    size_t hole = heap->count++;
    for (; hole && heap->items[(hole - 1) / 2] < index; hole = (hole - 1) / 2)
        heap->items[hole] = heap->items[(hole - 1) / 2];
    heap->items[hole] = index;
}

static void heap_drop_first(index_heap *heap)
{
    uint32_t *items = heap->items, last = items[--heap->count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < heap->count; hole = child) {
        child += child + 1 < heap->count && items[child + 1] > items[child];
        if (items[child] < last)
            break;
        items[hole] = items[child];
    }
    items[hole] = last;
}

/*
 * Files each symbol under the first position at which no later one hides it. Of those that hold a position,
 * the latest then comes last: an older one cannot first show between that one's start and the position.
 */
void symbol_table_index_log(struct symbol_table *table)
{
    size_t count = table->symbols.count, next = 0;
    if (!count)
        return;
    struct symbol *lines = table->symbols.items;
    uint32_t *order = radix_sort(lines, count);
    bool *shown = xcalloc(count, sizeof(*shown));
    *table = (struct symbol_table){.starts = xreallocarray(NULL, count, sizeof(uint64_t)), .is_log = true};
    vec_reserve(&table->symbols, count);
    index_heap open = {0}; /* those that have started; some may have ended too */
    for (uint64_t position = 0; next < count || open.count;) {
        if (!open.count)
            position = lines[order[next]].start;
        while (next < count && lines[order[next]].start == position)
            heap_add(&open, order[next++]);
        uint32_t latest = open.items[0];
        if (!holds(&lines[latest], position)) {
            heap_drop_first(&open);
            continue;
        }
        if (!shown[latest]) {
            shown[latest] = true;
            table->starts[table->symbols.count] = position;
            vec_push(&table->symbols, lines[latest]);
        }
        if (position == UINT64_MAX)
            break;
        position = lines[latest].start + MAX(lines[latest].size, 1);
        if (next < count)
            position = MIN(position, lines[order[next]].start);
    }
    vec_free(&open);
    free(shown);
    free(order);
    free(lines);
    index_starts(table);
}

bool symbol_table_reaches(const struct symbol_table *table, uint64_t start, uint64_t end)
{
    size_t before = partition_point(i, table->symbols.count, table->starts[i] < start);
    return symbol_table_find(table, start) || (before < table->symbols.count && table->starts[before] < end);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t position)
{
    if (!table->starts || position < table->starts[0])
        return NULL;
    size_t bucket = (size_t)MIN((position - table->starts[0]) >> table->shift, table->bucket_count - 1);
    uint32_t low = table->buckets[bucket];
    low += (uint32_t)partition_point(i, table->buckets[bucket + 1] - low, table->starts[low + i] <= position);
    for (; low; low = table->enclosing[low - 1])
        if (LIKELY(holds(&table->symbols.items[low - 1], position)))
            return &table->symbols.items[low - 1];
    return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    vec_for_each (symbol, &table->symbols)
        symbol_release(symbol);
    vec_free(&table->symbols);
    free_index(table);
    *table = (struct symbol_table){0};
}
