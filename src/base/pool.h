/* A pool of threads that run jobs first in, first out. The thread that owns the pool lends a hand. */
#pragma once

#include "base/util.h"

#include <pthread.h>
#include <stdatomic.h>

struct job {
    /* THREAD is 0 on the pool's owner, else from 1 to pool_size() - 1. A job may wait only for older ones. */
    void (*run)(struct job *job, unsigned thread);
    bool is_early; /* its work could wait, and holds memory until it is needed */
    struct job *next;
    atomic_bool done;
};

struct pool;

/* The number of processors that this process may use. */
unsigned processor_count(void);

/* For a lock that is held so briefly that spinning for it is cheaper than sleeping. */
void lock_init(pthread_mutex_t *lock);

/* SIZE counts the caller. If the system grants fewer threads, the pool is smaller. */
struct pool *pool_create(unsigned size);

/* All jobs must have been waited for. */
void pool_destroy(struct pool *pool);

unsigned pool_size(const struct pool *pool);
void pool_submit(struct pool *pool, struct job *job);

/* True if so few jobs are waiting that early ones are welcome. */
bool pool_needs_work(const struct pool *pool);

/* Runs waiting jobs until JOB is done. Only for the pool's owner. */
void pool_wait(struct pool *pool, struct job *job);

static inline bool job_is_done(struct job *job)
{
    return atomic_load_explicit(&job->done, memory_order_acquire);
}
