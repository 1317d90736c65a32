#include "base/pool.h"

#include "base/alloc.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum {
    /* Jobs take tens of microseconds, as does waking a thread: look again a few times before sleeping. */
    POLLS_BEFORE_SLEEP = 200,
    /* Early jobs are long, and none is added while the owner runs one, so the others need a stock. */
    EARLY_JOBS_PER_THREAD = 4,
    STACK_SIZE = 4 << 20,
};

struct helper {
    struct pool *pool;
    pthread_t thread;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t job_added, job_done;
    _Atomic(struct job *) first; /* changed under the lock, but polled without it */
    struct job *last;
    atomic_uint waiting; /* the sum of their weights */
    bool closing;
    unsigned size;
    struct helper helpers[]; /* the first stands for the owner and has no thread */
};

unsigned processor_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

void lock_init(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static unsigned weight(const struct job *job)
{
    return job->is_early ? 1 : EARLY_JOBS_PER_THREAD;
}

/* Runs the oldest job, if there is one. The lock is held on entry and on return. */
static bool run_one(struct pool *pool, unsigned thread)
{
    struct job *job = pool->first;
    if (!job)
        return false;
    pool->first = job->next;
    pool->waiting -= weight(job);
    pthread_mutex_unlock(&pool->lock);
    job->run(job, thread);
    pthread_mutex_lock(&pool->lock);
    atomic_store_explicit(&job->done, true, memory_order_release);
    pthread_cond_signal(&pool->job_done);
    return true;
}

/* Lets go of the lock for a short while, or until there is a job to run or AWAITED is done. */
static void poll_briefly(struct pool *pool, struct job *awaited)
{
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < POLLS_BEFORE_SLEEP && !pool->first && !(awaited && job_is_done(awaited)); i++)
        sched_yield();
    pthread_mutex_lock(&pool->lock);
}

static void *help(void *argument)
{
    struct helper *helper = argument;
    struct pool *pool = helper->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (run_one(pool, (unsigned)(helper - pool->helpers)))
            continue;
        poll_briefly(pool, NULL);
        if (!pool->first && !pool->closing)
            pthread_cond_wait(&pool->job_added, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Signals for the process are for the threads that its program has made. Only faults stay with their thread.
 */
static void block_signals(pthread_attr_t *attributes)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_setsigmask_np(attributes, &blocked);
}

struct pool *pool_create(unsigned size)
{
    struct pool *pool = xcalloc(1, sizeof(*pool) + size * sizeof(pool->helpers[0]));
    lock_init(&pool->lock);
    pthread_cond_init(&pool->job_added, NULL);
    pthread_cond_init(&pool->job_done, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    block_signals(&attributes);
    for (pool->size = 1; pool->size < size; pool->size++) {
        struct helper *helper = &pool->helpers[pool->size];
        helper->pool = pool;
        if (pthread_create(&helper->thread, &attributes, help, helper) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->job_added);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 1; i < pool->size; i++)
        pthread_join(pool->helpers[i].thread, NULL);
    pthread_cond_destroy(&pool->job_added);
    pthread_cond_destroy(&pool->job_done);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

unsigned pool_size(const struct pool *pool)
{
    return pool->size;
}

void pool_submit(struct pool *pool, struct job *job)
{
    job->next = NULL;
    atomic_store_explicit(&job->done, false, memory_order_relaxed);
    pthread_mutex_lock(&pool->lock);
    if (pool->first)
        pool->last->next = job;
    else
        pool->first = job;
    pool->last = job;
    pool->waiting += weight(job);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->job_added);
}

bool pool_needs_work(const struct pool *pool)
{
    return pool->waiting < pool->size * EARLY_JOBS_PER_THREAD;
}

void pool_wait(struct pool *pool, struct job *job)
{
    if (job_is_done(job))
        return;
    pthread_mutex_lock(&pool->lock);
    while (!job_is_done(job)) {
        if (run_one(pool, 0))
            continue;
        poll_briefly(pool, job);
        if (!job_is_done(job))
            pthread_cond_wait(&pool->job_done, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}
