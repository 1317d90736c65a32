/* Drops a machine's history, by copying what holds now into new arenas. */
#include "image/store.h"
#include "machine/state.h"

struct machine_copier {
    struct machine *machine;
    struct hashmap copies; /* by the addresses of their originals */
};

static const struct space *copy_space(struct machine_copier *copier, const struct space *space)
{
    return space_copy(&copier->machine->spaces, space, &copier->copies);
}

/* PROCESS is a copy that still shares its versions with the original. */
static void keep_last_version(struct machine_copier *copier, struct process *process)
{
    const struct space *space = copy_space(copier, process_space(process));
    process->code_areas = copy_space(copier, process->code_areas);
    process->versions = (__typeof__(process->versions)){0};
    process_set_space(copier->machine, process, space);
}

static struct process *copy_process(struct machine_copier *copier, const struct process *process)
{
    struct process *copy = hashmap_get(&copier->copies, (uintptr_t)process);
    if (!copy) {
        copy = arena_copy(&copier->machine->arena, process, sizeof(*process));
        keep_last_version(copier, copy);
        vec_push(&copier->machine->processes, copy);
        hashmap_put(&copier->copies, (uintptr_t)process, copy);
    }
    return copy;
}

static void copy_thread(struct machine_copier *copier, uint64_t tid, struct thread_version version)
{
    struct machine *machine = copier->machine;
    struct thread *thread = arena_zalloc(&machine->arena, sizeof(*thread));
    version.comm = version.comm ? machine_name(machine, version.comm) : NULL;
    version.process = copy_process(copier, version.process);
    version.task = NULL;
    vec_push(&thread->versions, version);
    hashmap_put(&machine->threads, tid, thread);
}

/* The first thread of a process stands for it, and so stays as long as any other does. */
static void copy_threads(struct machine_copier *copier, const struct machine *old)
{
    for (int leaders = 0; leaders < 2; leaders++) {
        map_for_each (slot, &old->threads) {
            const struct thread_version *last = vec_last(&((const struct thread *)slot->value)->versions);
            bool is_needed = !last->exited || last->ordinal > old->forgotten;
            if (leaders ? !is_needed && last->pid == (int32_t)slot->key &&
                              hashmap_get(&copier->copies, (uintptr_t)last->process)
                        : is_needed)
                copy_thread(copier, slot->key, *last);
        }
    }
}

static void copy_jit_queues(struct machine_copier *copier)
{
    __auto_type queues = &copier->machine->jit_queues;
    size_t count = 0;
    vec_for_each (queue, queues) {
        if ((queue->process = hashmap_get(&copier->copies, (uintptr_t)queue->process)))
            queues->items[count++] = *queue;
        else
            vec_free(&queue->dump.loads);
    }
    queues->count = count;
}

static const struct task *copy_task(struct machine_copier *copier, const struct task *task)
{
    struct task *copy = hashmap_get(&copier->copies, (uintptr_t)task);
    if (!copy) {
        const struct task own = {task->pid, task->tid, machine_name(copier->machine, task->comm),
                                 copy_space(copier, task->user), copy_space(copier, task->kernel)};
        hashmap_put(&copier->copies, (uintptr_t)task,
                    copy = arena_copy(&copier->machine->task_arena, &own, sizeof(own)));
    }
    return copy;
}

void machine_forget(struct machine *machine, const struct kept_place *kept, size_t count)
{
    struct machine old = {.forgotten = machine->forgotten};
    SWAP(old.arena, machine->arena);
    SWAP(old.names, machine->names);
    SWAP(old.threads, machine->threads);
    SWAP(old.spaces, machine->spaces);
    SWAP(old.processes, machine->processes);
    SWAP(old.tasks, machine->tasks);
    SWAP(old.task_arena, machine->task_arena);
    old.kernel = machine->kernel;

    struct machine_copier copier = {machine};
    keep_last_version(&copier, &machine->kernel);
    copy_threads(&copier, &old);
    copy_jit_queues(&copier);
    for (size_t i = 0; i < count; i++) {
        *kept[i].task = copy_task(&copier, *kept[i].task);
        *kept[i].mapping = mapping_copy(&machine->spaces, *kept[i].mapping, &copier.copies);
    }
    hashmap_free(&copier.copies);
    machine_free_history(&old);
    machine->kernel_changes.count = 0;
    machine->forgotten = machine->ordinal;
    image_store_keep_processes(machine->images, &machine->threads);
}
