/*
 * Copies of the pages that a thread uses while the tracer runs its instructions. They hold only while no
 * thread of that process runs. All access has the program's own rights, so what would fault fails.
 */
#pragma once

#include "capture/proc.h"

enum {
    PAGE_BYTES = 4096
};

struct page_cache;

struct page_cache *page_cache_create(void);
void page_cache_destroy(struct page_cache *cache);

/* Empties CACHE, which must be flushed, and makes it that of the thread TID, whose MAPS must stay valid. */
void page_cache_reset(struct page_cache *cache, int32_t tid, const struct process_maps *maps);

/* Gives the process the very bytes that have been written, as the kernel may have written others. */
void page_cache_flush(struct page_cache *cache);

/* Drops the copies of a range, which must be flushed. */
void page_cache_forget(struct page_cache *cache, uint64_t address, size_t size);

/*
 * The copy of the SIZE bytes at ADDRESS, aligned like them, until the next call. NULL if they lie in two
 * pages, are shared with other processes, or cannot be had.
 */
uint8_t *page_cache_at(struct page_cache *cache, uint64_t address, size_t size, bool for_writing);

/* True if, since the last call, a page was refused for which the thread itself may have to wait. */
bool page_cache_take_absence(struct page_cache *cache);

/* These take any range. A write that fails may have done a part. */
bool page_cache_read(struct page_cache *cache, uint64_t address, void *bytes, size_t size);
bool page_cache_write(struct page_cache *cache, uint64_t address, const void *bytes, size_t size);
