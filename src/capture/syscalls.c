#ifdef __x86_64__
#include "capture/syscalls.h"

#include "capture/side_band.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool has_code(const struct tracee *tracee, uint64_t start, uint64_t size)
{
    return code_maps_find(&tracee->memory->maps.code, start, size);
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

/* True if the call may map code or shared memory, or take shared memory away. */
static bool changes_maps(const struct tracee *tracee)
{
    const struct user_regs_struct *call = &tracee->registers;
    switch (call->orig_rax) {
    case SYS_mmap:
        return (call->rdx & PROT_EXEC) || (call->r10 & MAP_SHARED);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return call->rdx & PROT_EXEC;
    case SYS_mremap:
    case SYS_munmap:
        return address_set_find(&tracee->memory->maps.shared, call->rdi);
    case SYS_shmat:
    case SYS_shmdt:
    case SYS_io_setup:
        return true;
    default:
        return false;
    }
}

/* True if the call must not overtake what the tracer has copied of the memory, or copies the memory itself.
 */
static bool must_be_alone(uint64_t number)
{
    static const uint16_t numbers[] = {
        SYS_mmap,   SYS_munmap,    SYS_mremap,   SYS_mprotect, SYS_pkey_mprotect, SYS_madvise,  SYS_brk,
        SYS_shmat,  SYS_shmdt,     SYS_fork,     SYS_vfork,    SYS_clone,         SYS_clone3,   SYS_prctl,
        SYS_setuid, SYS_setresuid, SYS_setreuid, SYS_setgid,   SYS_setresgid,     SYS_setregid,
    };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

bool syscall_begin(struct tracee *tracee)
{
    struct user_regs_struct *call = &tracee->registers;
    restart_enter(&tracee->restart, tracee->tid, call);
    remainder_enter(&tracee->remainder, tracee->tid, call);
    cpu_time_see_call(&tracee->memory->cpu_time, call);
    if (call->orig_rax == SYS_prctl && (uint32_t)call->rdi == PR_SET_DUMPABLE)
        tracee_memory_keep_open(tracee->memory, tracee->tid);
    else if (call->orig_rax == SYS_pkey_mprotect && (int32_t)call->r10 > 0)
        vec_push(&tracee->memory->maps.keyed.spans,
                 (struct address_span){call->rdi,
                                       (call->rdi + call->rsi + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES});
    else if (call->orig_rax == SYS_ioctl && (uint32_t)call->rsi == (uint32_t)UFFDIO_REGISTER)
        tracee->memory->maps.may_have_userfaults = true;
    else if (call->orig_rax == SYS_rseq)
        tracee->rseq = UINT64_MAX;
    return must_be_alone(call->orig_rax);
}

static bool changes_file_code(const struct tracee *tracee)
{
    const struct user_regs_struct *call = &tracee->registers;
    if (call->orig_rax == SYS_mremap || call->orig_rax == SYS_shmdt)
        return true;
    vec_for_each (mapping, &tracee->memory->maps.code.list)
        if (mapping->inode && mapping->start < call->rdi + call->rsi &&
            call->rdi < mapping->start + mapping->size)
            return true;
    return false;
}

/* True of a write to /proc/PID/mem, which changes code whatever its protection. */
static bool writes_to_memory_file(const struct tracee *tracee)
{
    uint64_t number = tracee->registers.orig_rax;
    if (number != SYS_write && number != SYS_pwrite64 && number != SYS_writev && number != SYS_pwritev &&
        number != SYS_pwritev2)
        return false;
    char target[64] = {0};
    struct proc_path link = proc_descriptor_path(tracee->tid, (int)tracee->registers.rdi);
    return readlink(link.text, target, sizeof(target) - 1) > 0 && fnmatch("/proc/*/mem", target, 0) == 0;
}

void syscall_end(struct tracee *tracee)
{
    struct tracee_memory *memory = tracee->memory;
    const struct user_regs_struct *call = &tracee->registers;
    bool has_changed_code = changes_code(tracee), is_traced = tracee->mode == MODE_TRACED;
    if ((has_changed_code && changes_file_code(tracee)) || writes_to_memory_file(tracee))
        tracee_memory_forget(memory);
    if (has_changed_code || changes_maps(tracee)) {
        memory->maps_are_stale = true;
        emulator_forget(&tracee->tools->emulator);
        if (is_traced)
            side_band_maps(tracee);
    } else if (call->orig_rax == SYS_prctl && (uint32_t)call->rdi == PR_SET_NAME && is_traced) {
        side_band_name(tracee);
    }
    if (!tracee_load(tracee))
        return;
    tracee->needs_pause = remainder_leave(&tracee->remainder, tracee->tid, &tracee->registers);
    tracee->needs_pause |= restart_leave(&tracee->restart, &tracee->registers);
}

uint64_t syscall_clone_flags(const struct tracee *tracee)
{
    uint64_t flags = 0;
    if (tracee->registers.orig_rax == SYS_vfork)
        return CLONE_VM;
    if (tracee->registers.orig_rax == SYS_clone)
        return tracee->registers.rdi;
    if (tracee->registers.orig_rax == SYS_clone3)
        tracee_memory_read(tracee->memory, tracee->tid, tracee->registers.rdi, &flags, sizeof(flags));
    return flags;
}

/* Makes CHILD, whose last instruction was the system call that made it, run that again as a prctl(). */
static void set_dumpable(const struct tracee *child, bool dumpable)
{
    struct user_regs_struct call = child->registers;
    call.rip -= SYSCALL_LENGTH;
    call.rax = SYS_prctl;
    call.rdi = PR_SET_DUMPABLE;
    call.rsi = dumpable;
    ptrace(PTRACE_SETREGS, child->tid, NULL, &call);
    /* A stop is looked at before it is taken, so that the tracer still hears if the child has been killed. */
    for (int stops = 0; stops < 2 && ptrace(PTRACE_SYSCALL, child->tid, NULL, NULL) == 0;) {
        siginfo_t info = {0};
        while (waitid(P_PID, (id_t)child->tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0 &&
               errno == EINTR)
            continue;
        if (info.si_code != CLD_TRAPPED || info.si_status >> 8 == PTRACE_EVENT_EXIT)
            return;
        stops += info.si_status == SYSCALL_STOP;
        waitid(P_PID, (id_t)child->tid, &info, WSTOPPED | WNOHANG | __WALL);
    }
}

struct tracee_memory *syscall_open_child(struct tracee *child, bool at_any_risk)
{
    struct tracee_memory *memory = tracee_memory_create(child->tid);
    /* A filter of the program's own may kill it for the call. */
    if (memory || errno != EACCES || (!at_any_risk && proc_compare_filters(child->tid) != 0))
        return memory;
    uint64_t blocked, all = UINT64_MAX;
    if (ptrace(PTRACE_GETSIGMASK, child->tid, sizeof(blocked), &blocked) != 0)
        return NULL;
    ptrace(PTRACE_SETSIGMASK, child->tid, sizeof(all), &all);
    set_dumpable(child, true);
    memory = tracee_memory_create(child->tid);
    if (memory)
        tracee_memory_keep_open(memory, child->tid);
    set_dumpable(child, false);
    ptrace(PTRACE_SETSIGMASK, child->tid, sizeof(blocked), &blocked);
    ptrace(PTRACE_SETREGS, child->tid, NULL, &child->registers);
    return memory;
}
#endif
