#include "decode/coresight/locator.h"

#include <pthread.h>

static pthread_mutex_t snapshot_lock = PTHREAD_MUTEX_INITIALIZER;

/* In a snapshot every context sees its core's memory, on both sides of the address space. */
static const struct task *snapshot_task(struct locator *locator)
{
    struct cs_trace *trace = locator->trace;
    int32_t pid = snapshot_pid(locator->cpu, locator->space), tid = MAX(locator->tid, 0);
    uint64_t key = (uint64_t)pid << 32 | (uint32_t)tid;
    pthread_mutex_lock(&snapshot_lock);
    struct task *task = hashmap_get(&trace->tasks, key);
    if (!task) {
        const struct task *core = machine_task(trace->setup->machine, pid, pid, UINT64_MAX);
        task = arena_copy(&trace->arena, core, sizeof(*core));
        task->pid = task->tid = tid;
        task->kernel = task->user;
        hashmap_put(&trace->tasks, key, task);
    }
    pthread_mutex_unlock(&snapshot_lock);
    return task;
}

static const struct task *task_at(struct locator *locator, uint64_t ordinal)
{
    if (locator->trace->config.snapshot)
        return snapshot_task(locator);
    uint64_t until = UINT64_MAX;
    return machine_task_at(locator->trace->setup->machine, locator->pid, locator->tid, ordinal, locator->time,
                           &until);
}

static void refresh(struct locator *locator)
{
    locator->task = task_at(locator, locator->ordinal);
    locator->mapping = NULL;
}

void locator_begin(struct locator *locator, const struct aux_fragment *fragment, int32_t cpu, int32_t tid)
{
    const struct coresight_config *config = &locator->trace->config;
    /* Without context IDs, the best guess is the thread that ran when the fragment ended. */
    if (tid <= 0 && (config->thread_register == THREAD_NOT_TRACED || !locator->fragment) && !config->snapshot)
        tid = fragment->tid;
    if (tid > 0 || !locator->fragment) {
        locator->tid = tid;
        locator->pid = tid == fragment->tid ? fragment->pid : -1;
    }
    locator->fragment = fragment;
    locator->ordinal = fragment->ended;
    locator->cpu = cpu;
    refresh(locator);
}

static enum memory_space space_of(int level, bool secure)
{
    if (level == 3)
        return SPACE_EL3;
    if (level == 2)
        return secure ? SPACE_SECURE_EL2 : SPACE_NORMAL_EL2;
    return secure ? SPACE_SECURE_EL1 : SPACE_NORMAL_EL1;
}

void locator_switch(struct locator *locator, int32_t tid, int level, bool secure)
{
    const struct coresight_config *config = &locator->trace->config;
    /* A 32-bit kernel keeps the number of the address space below the thread's. */
    if (tid != -1 && locator->trace->narrow_kernel &&
        !machine_task(locator->trace->setup->machine, -1, tid, UINT64_MAX)->user)
        tid = (int32_t)((uint32_t)tid >> 8);
    if (tid != -1 && tid != locator->tid) {
        locator->tid = tid;
        locator->pid = -1;
    }
    locator->space = space_of(level, secure);
    locator->in_guest = level == 1 && config->thread_register == THREAD_IN_VMID && !config->snapshot;
    refresh(locator);
}

void locator_advance(struct locator *locator, uint64_t time)
{
    uint64_t until = UINT64_MAX, ordinal = timeline_value(&locator->trace->ordinals, time, 0, &until);
    locator->ordinal = MIN(MAX(ordinal, locator->fragment->began), locator->fragment->ended);
    locator->time = time;
    refresh(locator);
}

/*
 * Where a record falls within a fragment is known roughly at best. So code that is not mapped at the presumed
 * moment is looked for at both ends of the fragment, and at last where perf looks: at the end of the
 * recording.
 */
const struct mapping *locator_search(struct locator *locator, uint64_t address)
{
    if (locator->in_guest)
        return NULL;
    const uint64_t moments[] = {locator->fragment->ended, locator->fragment->began, UINT64_MAX};
    const struct task *task = locator->task;
    const struct mapping *mapping = machine_mapping(locator->trace->setup->machine, task, address);
    for (size_t i = 0; !mapping && i < ARRAY_SIZE(moments); i++) {
        task = task_at(locator, moments[i]);
        mapping = machine_mapping(locator->trace->setup->machine, task, address);
    }
    if (mapping) {
        locator->task = task;
        locator->mapping = mapping;
    }
    return mapping;
}

enum cs_gap locator_explain(struct locator *locator, uint64_t address)
{
    if (locator->in_guest)
        return CS_GAP_GUEST;
    if (locator_find(locator, address))
        return CS_GAP_UNREADABLE;
    return machine_is_kernel_address(locator->trace->setup->machine, address) ? CS_GAP_UNMAPPED_KERNEL
                                                                              : CS_GAP_UNMAPPED;
}
