#ifdef __x86_64__
#include "capture/syscalls.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static bool has_code(const struct tracee *tracee, uint64_t start, uint64_t size)
{
    return code_maps_find(&tracee->memory->maps, start, size);
}

/* True if the call may remove, move, refill or unprotect code that is mapped now. */
static bool changes_code(const struct tracee *tracee)
{
    const struct user_regs_struct *call = &tracee->registers;
    switch (call->orig_rax) {
    case SYS_mmap:
        return (call->r10 & MAP_FIXED) && has_code(tracee, call->rdi, call->rsi);
    case SYS_mremap:
        return has_code(tracee, call->rdi, call->rsi) ||
               ((call->r10 & MREMAP_FIXED) && has_code(tracee, call->r8, call->rdx));
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
        return has_code(tracee, call->rdi, call->rsi);
    case SYS_shmdt:
        return has_code(tracee, call->rdi, 1);
    default:
        return false;
    }
}

static bool adds_code(const struct tracee *tracee)
{
    const struct user_regs_struct *call = &tracee->registers;
    if (call->orig_rax == SYS_shmat)
        return call->rdx & SHM_EXEC;
    return (call->orig_rax == SYS_mmap || call->orig_rax == SYS_mprotect ||
            call->orig_rax == SYS_pkey_mprotect) &&
           (call->rdx & PROT_EXEC);
}

static bool starts_tracee(const struct tracee *tracee)
{
    uint64_t number = tracee->registers.orig_rax;
    return number == SYS_fork || number == SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

bool syscall_begin(struct tracee *tracee)
{
    if (!changes_code(tracee))
        return adds_code(tracee) ||
               starts_tracee(tracee); /* a child must copy exactly the breakpoints known now */
    tracee_memory_forget(tracee->memory);
    return true;
}

static void record_new_code(struct tracee *tracee)
{
    struct code_maps maps = proc_code_maps(tracee->thread.tid);
    vec_for_each (mapping, &maps.list)
        if (!code_maps_cover(&tracee->memory->maps, mapping))
            recorder_mmap(tracee->recorder, &tracee->thread, mapping);
    code_maps_free(&tracee->memory->maps);
    tracee->memory->maps = maps;
}

static void record_name(struct tracee *tracee, bool exec)
{
    char name[PROC_NAME_SIZE];
    proc_thread_name(tracee->thread.tid, name);
    recorder_comm(tracee->recorder, &tracee->thread, name, exec);
}

void syscall_end(struct tracee *tracee)
{
    if (adds_code(tracee) || changes_code(tracee))
        record_new_code(tracee);
    else if (tracee->registers.orig_rax == SYS_prctl && (uint32_t)tracee->registers.rdi == PR_SET_NAME)
        record_name(tracee, false);
}

uint64_t syscall_clone_flags(const struct tracee *tracee)
{
    uint64_t flags = 0;
    if (tracee->registers.orig_rax == SYS_vfork)
        return CLONE_VM;
    if (tracee->registers.orig_rax == SYS_clone)
        return tracee->registers.rdi;
    if (tracee->registers.orig_rax == SYS_clone3)
        tracee_read_word(tracee, tracee->registers.rdi, &flags);
    return flags;
}

void syscall_record_exec(struct tracee *tracee)
{
    tracee->registers.orig_rax = SYS_execve; /* in case another thread made the call */
    record_name(tracee, true);
    record_new_code(tracee);
}
#endif
