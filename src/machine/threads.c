/* Threads and processes: their histories, and the tasks that stand for them at one moment. */
#include "machine/state.h"

#include "base/search.h"
#include "image/store.h"

#include <inttypes.h>
#include <stdio.h>

static struct thread *find_thread(const struct machine *machine, int32_t tid)
{
    return hashmap_get(&machine->threads, (uint32_t)tid);
}

const char *machine_name(struct machine *machine, const char *name)
{
    char *kept = strmap_get(&machine->names, name);
    if (!kept) {
        kept = arena_strdup(&machine->arena, name);
        strmap_put(&machine->names, kept, kept);
    }
    return kept;
}

static struct thread_version *add_version(struct machine *machine, int32_t tid, struct thread_version version)
{
    struct thread *thread = find_thread(machine, tid);
    if (!thread) {
        thread = arena_zalloc(&machine->arena, sizeof(*thread));
        hashmap_put(&machine->threads, (uint32_t)tid, thread);
    }
    if (thread->versions.count && vec_last(&thread->versions)->ordinal == machine->ordinal)
        thread->versions.count--;
    version.ordinal = machine->ordinal;
    vec_push(&thread->versions, version);
    return vec_last(&thread->versions);
}

static struct process *process_for(struct machine *machine, int32_t pid, int32_t tid)
{
    if (pid != tid && pid != -1)
        return thread_now(machine, pid, pid)->process;
    image_store_note_process(machine->images, pid);
    struct process *process = arena_zalloc(&machine->arena, sizeof(*process));
    vec_push(&machine->processes, process);
    return process;
}

static struct thread_version *start_thread(struct machine *machine, int32_t pid, int32_t tid)
{
    return add_version(machine, tid,
                       (struct thread_version){.pid = pid, .process = process_for(machine, pid, tid)});
}

/* An exited thread keeps its name and maps for the samples that still follow, until its number is used again.
 */
static bool is_reused(const struct thread_version *version, int32_t pid)
{
    return version->exited && pid != -1 && pid != version->pid;
}

struct thread_version *thread_now(struct machine *machine, int32_t pid, int32_t tid)
{
    struct thread *thread = find_thread(machine, tid);
    if (!thread || is_reused(vec_last(&thread->versions), pid))
        return start_thread(machine, pid, tid);
    struct thread_version version = *vec_last(&thread->versions);
    if (version.pid != -1 || pid == -1)
        return vec_last(&thread->versions);
    version.pid = pid;
    if (pid != tid)
        version.process = process_for(machine, pid, tid);
    return add_version(machine, tid, version);
}

struct process *process_find(const struct machine *machine, int32_t pid)
{
    const struct thread *thread = find_thread(machine, pid);
    return thread && vec_last(&thread->versions)->pid == pid ? vec_last(&thread->versions)->process : NULL;
}

void thread_set_comm(struct machine *machine, int32_t pid, int32_t tid, const char *comm)
{
    struct thread_version version = *thread_now(machine, pid, tid);
    version.comm = machine_name(machine, comm);
    version.exited = false;
    add_version(machine, tid, version);
}

void thread_fork(struct machine *machine, const struct task_record *fork, bool copy_maps)
{
    struct thread_version parent = *thread_now(machine, fork->parent_pid, fork->parent_tid);
    /* The record that ended an earlier thread with the parent's number was lost. */
    if (parent.pid != fork->parent_pid)
        parent = *start_thread(machine, fork->parent_pid, fork->parent_tid);
    struct thread_version *child = start_thread(machine, fork->pid, fork->tid);
    child->comm = parent.comm;
    if (copy_maps && fork->pid != parent.pid && !process_space(child->process)) {
        process_set_space(machine, child->process, process_space(parent.process));
        generated_fork(machine, parent.process, child);
    }
}

void thread_exit(struct machine *machine, int32_t tid)
{
    struct thread *thread = find_thread(machine, tid);
    if (thread) {
        struct thread_version version = *vec_last(&thread->versions);
        version.exited = true;
        add_version(machine, tid, version);
    }
}

const struct space *process_space(const struct process *process)
{
    return process->versions.count ? vec_last(&process->versions)->space : NULL;
}

void process_set_space(struct machine *machine, struct process *process, const struct space *space)
{
    if (space != process_space(process))
        vec_push(&process->versions, (struct space_version){machine->ordinal, space, UINT64_MAX});
}

const struct space *machine_space_with(struct machine *machine, const struct space *space,
                                       struct mapping mapping)
{
    return space_map(&machine->spaces, space, &(struct full_mapping){mapping, .isa = (uint8_t)machine->isa});
}

void process_map(struct machine *machine, struct process *process, struct image *image, uint64_t start,
                 uint64_t length, uint64_t offset)
{
    struct mapping mapping = {start, start + MIN(length, UINT64_MAX - start), offset, image,
                              process == &machine->kernel};
    if (mapping.kernel)
        kernel_note_change(machine, mapping.start, mapping.end);
    process_set_space(machine, process, machine_space_with(machine, process_space(process), mapping));
}

void threads_free(struct machine *machine)
{
    map_for_each (slot, &machine->threads)
        vec_free(&((struct thread *)slot->value)->versions);
    hashmap_free(&machine->threads);
    vec_for_each (process, &machine->processes)
        vec_free(&(*process)->versions);
    vec_free(&machine->processes);
}

/* How many of the COUNT versions, each of SIZE bytes, had begun by ORDINAL. */
static ALWAYS_INLINE size_t versions_by(const void *versions, size_t count, size_t size, uint64_t ordinal)
{
    size_t low = 0, high = count;
    for (size_t probe = count - 1; low < high; probe = low + (high - low) / 2) {
        if (*(const uint64_t *)(const void *)((const char *)versions + probe * size) <= ordinal)
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}

#define VERSIONS_BY(owner, ordinal)                                                                          \
    versions_by((owner)->versions.items, (owner)->versions.count, sizeof(*(owner)->versions.items), ordinal)

/* A record, and how far time has gone on since for JIT code. */
struct machine_moment {
    uint64_t ordinal, time;
    uint64_t *until; /* NULL to stay at the record */
};

static const struct space *space_at(const struct process *process, struct machine_moment moment)
{
    const struct space_version *versions = process->versions.items;
    size_t count = VERSIONS_BY(process, moment.ordinal);
    while (moment.until && count < process->versions.count && versions[count].jit_time <= moment.time) {
        /* Loads have the ordinal of the record after them, and come before what that record does. */
        size_t high = VERSIONS_BY(process, versions[count].ordinal);
        count += partition_point(i, high - count, versions[count + i].jit_time <= moment.time);
    }
    if (moment.until && count < process->versions.count)
        *moment.until = MIN(*moment.until, versions[count].jit_time);
    return count ? versions[count - 1].space : NULL;
}

static struct thread_version *thread_at(const struct machine *machine, int32_t pid, int32_t tid,
                                        uint64_t ordinal)
{
    const struct thread *thread = find_thread(machine, tid);
    size_t count = thread ? VERSIONS_BY(thread, ordinal) : 0;
    return count && !is_reused(&thread->versions.items[count - 1], pid) ? &thread->versions.items[count - 1]
                                                                        : NULL;
}

/* A task as it is kept. */
struct interned_task {
    struct task task;
    const char *given_comm; /* NULL if task.comm is made from the tid */
};

static bool is_task(const struct task *task, const struct task *wanted)
{
    return task->user == wanted->user && task->kernel == wanted->kernel && task->pid == wanted->pid &&
           task->tid == wanted->tid &&
           CONTAINER_OF(task, const struct interned_task, task)->given_comm == wanted->comm;
}

static NOINLINE const struct task *intern_task(struct machine *machine, const struct task *wanted)
{
    uint64_t parts[] = {(uint64_t)(uint32_t)wanted->pid << 32 | (uint32_t)wanted->tid,
                        (uintptr_t)wanted->comm, (uintptr_t)wanted->user, (uintptr_t)wanted->kernel};
    uint64_t key = hash_bytes(parts, sizeof(parts));
    pthread_mutex_lock(&machine->task_lock);
    struct interned_task *known;
    while ((known = hashmap_get(&machine->tasks, key)) && !is_task(&known->task, wanted))
        key++;
    if (!known) {
        known =
            arena_copy(&machine->task_arena, &(struct interned_task){*wanted, wanted->comm}, sizeof(*known));
        if (!wanted->comm) {
            char name[16];
            snprintf(name, sizeof(name), ":%" PRId32, wanted->tid);
            known->task.comm = arena_strdup(&machine->task_arena, name);
        }
        hashmap_put(&machine->tasks, key, known);
    }
    pthread_mutex_unlock(&machine->task_lock);
    return &known->task;
}

static ALWAYS_INLINE const struct task *task_at(struct machine *machine, int32_t pid, int32_t tid,
                                                struct machine_moment moment)
{
    struct thread_version *thread = thread_at(machine, pid, tid, moment.ordinal), *owner = thread;
    struct task wanted = {
        .pid = thread && thread->pid != -1 ? thread->pid : pid,
        .tid = tid,
        .comm = thread ? thread->comm : NULL,
        .kernel = space_at(&machine->kernel, (struct machine_moment){moment.ordinal}),
    };
    if (UNLIKELY(!thread || thread->pid == -1) && pid != -1)
        owner = thread_at(machine, pid, pid, moment.ordinal);
    wanted.user = owner ? space_at(owner->process, moment) : NULL;

    const struct task *task = thread ? atomic_load_explicit(&thread->task, memory_order_acquire) : NULL;
    if (LIKELY(task && is_task(task, &wanted)))
        return task;
    task = intern_task(machine, &wanted);
    if (thread)
        atomic_store_explicit(&thread->task, task, memory_order_release);
    return task;
}

const struct task *machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t ordinal)
{
    return task_at(machine, pid, tid, (struct machine_moment){ordinal});
}

const struct task *machine_task_at(struct machine *machine, int32_t pid, int32_t tid, uint64_t ordinal,
                                   uint64_t time, uint64_t *until)
{
    return task_at(machine, pid, tid, (struct machine_moment){ordinal, MIN(time, UINT64_MAX - 1), until});
}
