#include "capture/page_cache.h"

#include "base/hashmap.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PAGE_SLOTS = 1024,
    RUNS_PER_WRITE = 512,
};

enum page_access {
    PAGE_REFUSED, /* it cannot be read, or only the program can tell */
    PAGE_SHARED,
    PAGE_READABLE,
    PAGE_WRITABLE,
};

struct cached_page {
    uint64_t address;
    uint64_t epoch; /* it is valid if that is the cache's */
    enum page_access access;
    bool is_dirty;
};

struct page_cache {
    uint8_t bytes[PAGE_SLOTS][PAGE_BYTES];
    uint8_t written[PAGE_SLOTS][PAGE_BYTES]; /* 1 for each byte that is to be flushed */
    struct cached_page pages[PAGE_SLOTS];
    VEC(size_t) dirty; /* slots */
    uint64_t epoch;
    int32_t tid;
    const struct process_maps *maps;
    int probe_fd; /* the thread's memory, or -1 until it is needed */
    bool has_met_absence;
    void *allocation;
};

struct page_cache *page_cache_create(void)
{
    uint8_t *allocation = xcalloc(1, sizeof(struct page_cache) + PAGE_BYTES);
    struct page_cache *cache = (void *)(allocation + -(uintptr_t)allocation % PAGE_BYTES);
    cache->allocation = allocation;
    cache->probe_fd = -1;
    return cache;
}

static void close_probe(struct page_cache *cache)
{
    if (cache->probe_fd >= 0)
        close(cache->probe_fd);
    cache->probe_fd = -1;
}

void page_cache_destroy(struct page_cache *cache)
{
    close_probe(cache);
    vec_free(&cache->dirty);
    free(cache->allocation);
}

void page_cache_reset(struct page_cache *cache, int32_t tid, const struct process_maps *maps)
{
    close_probe(cache);
    cache->epoch++;
    cache->tid = tid;
    cache->maps = maps;
}

/* These writes fail only if the process has been killed. */
void page_cache_flush(struct page_cache *cache)
{
    struct iovec here[RUNS_PER_WRITE], there[RUNS_PER_WRITE];
    size_t count = 0;
    vec_for_each (slot, &cache->dirty) {
        uint8_t *marks = cache->written[*slot], *end = marks + PAGE_BYTES;
        for (uint8_t *run = marks; (run = memchr(run, 1, (size_t)(end - run)));) {
            uint8_t *after = memchr(run, 0, (size_t)(end - run));
            size_t offset = (size_t)(run - marks), size = (size_t)((after ? after : end) - run);
            memset(run, 0, size);
            here[count] = (struct iovec){cache->bytes[*slot] + offset, size};
            there[count++] = (struct iovec){(void *)(cache->pages[*slot].address + offset), size};
            if (count == RUNS_PER_WRITE) {
                process_vm_writev(cache->tid, here, count, there, count, 0);
                count = 0;
            }
        }
        cache->pages[*slot].is_dirty = false;
    }
    if (count)
        process_vm_writev(cache->tid, here, count, there, count, 0);
    cache->dirty.count = 0;
}

static struct cached_page *slot_of(struct page_cache *cache, uint64_t address)
{
    return &cache->pages[hash_u64(address / PAGE_BYTES) % PAGE_SLOTS];
}

void page_cache_forget(struct page_cache *cache, uint64_t address, size_t size)
{
    /* A private mapping of a file shows what is written to a shared one. */
    if (address_set_find(&cache->maps->shared, address) ||
        address_set_find(&cache->maps->shared, address + size - 1))
        cache->epoch++;
    slot_of(cache, address)->epoch = slot_of(cache, address + size - 1)->epoch = 0;
}

/*
 * Reads the byte at ADDRESS, or writes back the one that is KEPT there. Where other ways would wait for the
 * handler of a userfaultfd, which may be stopped, this one fails.
 */
static bool is_present(struct page_cache *cache, uint64_t address, const uint8_t *kept)
{
    if (!cache->maps->may_have_userfaults)
        return true;
    if (cache->probe_fd < 0)
        cache->probe_fd = proc_open(cache->tid, "mem", O_RDWR);
    bool present = (kept ? pwrite(cache->probe_fd, kept, 1, (off_t)address)
                         : pread(cache->probe_fd, &(uint8_t){0}, 1, (off_t)address)) == 1;
    cache->has_met_absence |= !present;
    return present;
}

bool page_cache_take_absence(struct page_cache *cache)
{
    bool met = cache->has_met_absence;
    cache->has_met_absence = false;
    return met;
}

static void load(struct page_cache *cache, struct cached_page *page, uint64_t address)
{
    if (page->is_dirty)
        page_cache_flush(cache);
    *page = (struct cached_page){address, cache->epoch, PAGE_REFUSED};
    if (address_set_find(&cache->maps->keyed, address) || !is_present(cache, address, NULL))
        return;
    if (address_set_find(&cache->maps->shared, address))
        page->access = PAGE_SHARED;
    else if (proc_read(cache->tid, address, cache->bytes[page - cache->pages], PAGE_BYTES) == PAGE_BYTES)
        page->access = PAGE_READABLE;
}

static struct cached_page *page_of(struct page_cache *cache, uint64_t address)
{
    struct cached_page *page = slot_of(cache, address);
    address -= address % PAGE_BYTES;
    if (UNLIKELY(page->address != address || page->epoch != cache->epoch))
        load(cache, page, address);
    return page;
}

uint8_t *page_cache_at(struct page_cache *cache, uint64_t address, size_t size, bool for_writing)
{
    struct cached_page *page = page_of(cache, address);
    size_t slot = (size_t)(page - cache->pages), offset = address % PAGE_BYTES;
    if (UNLIKELY(page->access < PAGE_READABLE || offset + size > PAGE_BYTES))
        return NULL;
    uint8_t *bytes = cache->bytes[slot] + offset;
    if (!for_writing)
        return bytes;
    if (UNLIKELY(!page->is_dirty)) {
        /* Writing what is there shows whether the program may write. */
        if (page->access != PAGE_WRITABLE &&
            !(is_present(cache, address, bytes) && proc_write(cache->tid, address, bytes, 1)))
            return NULL;
        page->access = PAGE_WRITABLE;
        page->is_dirty = true;
        vec_push(&cache->dirty, slot);
    }
    memset(cache->written[slot] + offset, 1, size);
    return bytes;
}

static bool transfer_shared(struct page_cache *cache, uint64_t address, uint8_t *bytes, size_t size,
                            bool writing)
{
    if (!writing)
        return proc_read(cache->tid, address, bytes, size) == size;
    if (cache->maps->may_have_userfaults)
        return false; /* to try a byte could undo another process's store */
    page_cache_flush(cache);
    page_cache_forget(cache, address, size);
    return proc_write(cache->tid, address, bytes, size);
}

static bool transfer(struct page_cache *cache, uint64_t address, uint8_t *bytes, size_t size, bool writing)
{
    for (size_t part; size; address += part, bytes += part, size -= part) {
        part = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
        uint8_t *copy = page_cache_at(cache, address, part, writing);
        if (LIKELY(copy))
            memcpy(writing ? copy : bytes, writing ? bytes : copy, part);
        else if (page_of(cache, address)->access != PAGE_SHARED ||
                 !transfer_shared(cache, address, bytes, part, writing))
            return false;
    }
    return true;
}

bool page_cache_read(struct page_cache *cache, uint64_t address, void *bytes, size_t size)
{
    return transfer(cache, address, bytes, size, false);
}

bool page_cache_write(struct page_cache *cache, uint64_t address, const void *bytes, size_t size)
{
    return transfer(cache, address, (uint8_t *)bytes, size, true);
}
