#include "image/symbol.h"

#include "base/alloc.h"
#include "image/demangle.h"

#include <stdlib.h>

/* Errs on the side of true: the bytes of the C1 controls are also parts of other characters in UTF-8. */
static bool may_need_escaping(const char *name, size_t length)
{
    bool found = false;
    for (const uint8_t *byte = (const uint8_t *)name; length--; byte++)
        found |= *byte < ' ' || (*byte >= 0x7f && *byte < 0xa0);
    return found;
}

const char *symbol_make_name(const struct symbol *symbol)
{
    char *made = symbol->flags & SYMBOL_DEMANGLE ? demangle(symbol->raw_name) : NULL;
    if (symbol->flags & SYMBOL_PLT) {
        char *target = made;
        made = xasprintf("%s@plt", target ? target : symbol->raw_name);
        free(target);
    }
    const char *name = made ? made : symbol->raw_name;
    size_t length = strnlen(name, UINT32_MAX / 2);

    /* Threads that race here all work out the same name, and the first to publish it wins. */
    struct symbol *shared = (struct symbol *)symbol;
    atomic_store_explicit(&shared->name_info, (uint32_t)length * 2 + may_need_escaping(name, length),
                          memory_order_relaxed);
    const char *earlier = NULL;
    if (atomic_compare_exchange_strong(&shared->name, &earlier, name))
        return name;
    free(made);
    return earlier;
}

void symbol_release(struct symbol *symbol)
{
    const char *name = atomic_load_explicit(&symbol->name, memory_order_relaxed);
    if (name && name != symbol->raw_name)
        free((char *)name);
}
