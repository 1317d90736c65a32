#ifdef __x86_64__
#include "capture/syscalls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static bool has_code(const struct task *task, uint64_t start, uint64_t size)
{
    return code_maps_find(&task->space->maps, start, size);
}

/* True if the call may remove, move, refill or unprotect code that is mapped now. */
static bool changes_code(const struct task *task)
{
    const struct user_regs_struct *call = &task->registers;
    switch (call->orig_rax) {
    case SYS_mmap:
        return (call->r10 & MAP_FIXED) && has_code(task, call->rdi, call->rsi);
    case SYS_mremap:
        return has_code(task, call->rdi, call->rsi) ||
               ((call->r10 & MREMAP_FIXED) && has_code(task, call->r8, call->rdx));
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
        return has_code(task, call->rdi, call->rsi);
    case SYS_shmdt:
        return has_code(task, call->rdi, 1);
    default:
        return false;
    }
}

static bool adds_code(const struct task *task)
{
    const struct user_regs_struct *call = &task->registers;
    if (call->orig_rax == SYS_shmat)
        return call->rdx & SHM_EXEC;
    return (call->orig_rax == SYS_mmap || call->orig_rax == SYS_mprotect ||
            call->orig_rax == SYS_pkey_mprotect) &&
           (call->rdx & PROT_EXEC);
}

static bool starts_task(const struct task *task)
{
    uint64_t number = task->registers.orig_rax;
    return number == SYS_fork || number == SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

bool syscall_begin(struct task *task)
{
    if (!changes_code(task))
        return adds_code(task) || starts_task(task); /* a child must copy exactly the breakpoints known now */
    space_forget(task->space);
    return true;
}

static void record_new_code(struct task *task)
{
    struct code_maps maps = proc_code_maps(task->thread.tid);
    vec_for_each (mapping, &maps.list)
        if (!code_maps_cover(&task->space->maps, mapping))
            recorder_mmap(task->recorder, &task->thread, mapping);
    code_maps_free(&task->space->maps);
    task->space->maps = maps;
}

static void record_name(struct task *task, bool exec)
{
    char name[PROC_NAME_SIZE];
    proc_thread_name(task->thread.tid, name);
    recorder_comm(task->recorder, &task->thread, name, exec);
}

void syscall_end(struct task *task)
{
    if (adds_code(task) || changes_code(task))
        record_new_code(task);
    else if (task->registers.orig_rax == SYS_prctl && (uint32_t)task->registers.rdi == PR_SET_NAME)
        record_name(task, false);
}

uint64_t syscall_clone_flags(const struct task *task)
{
    uint64_t flags = 0;
    if (task->registers.orig_rax == SYS_vfork)
        return CLONE_VM;
    if (task->registers.orig_rax == SYS_clone)
        return task->registers.rdi;
    if (task->registers.orig_rax == SYS_clone3)
        task_read_word(task, task->registers.rdi, &flags);
    return flags;
}

void syscall_record_exec(struct task *task)
{
    task->registers.orig_rax = SYS_execve; /* in case another thread made the call */
    record_name(task, true);
    record_new_code(task);
}
#endif
