#ifdef __x86_64__
#include "capture/restart.h"

#include "base/clock.h"
#include "capture/proc.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
    RED_ZONE = 128,
};

/* The calls that signal(7) lists as never restarted. */
static const struct restarted_call {
    uint16_t number;
    uint8_t timeout;      /* the offset of that argument's register, or 0 */
    bool in_milliseconds; /* else it points to a struct timespec */
    bool on_any_file;     /* so EINTR can have other causes than a signal */
} calls[] = {
#define AT(name) offsetof(struct user_regs_struct, name)
    {SYS_epoll_wait, AT(r10), true},
    {SYS_epoll_pwait, AT(r10), true},
    {SYS_epoll_pwait2, AT(r10)},
    {SYS_rt_sigtimedwait, AT(rdx)},
    {SYS_semtimedop, AT(r10)},
    {SYS_io_getevents, AT(r8)},
    {SYS_semop},
    {SYS_io_uring_enter},
    {SYS_accept},
    {SYS_accept4},
    {SYS_connect},
    {SYS_recvfrom},
    {SYS_recvmsg},
    {SYS_recvmmsg},
    {SYS_sendto},
    {SYS_sendmsg},
    {SYS_sendmmsg},
    {SYS_read, .on_any_file = true},
    {SYS_readv, .on_any_file = true},
    {SYS_write, .on_any_file = true},
    {SYS_writev, .on_any_file = true},
    {SYS_sendfile, .on_any_file = true},
    {SYS_splice, .on_any_file = true},
#undef AT
};

static const struct restarted_call *find_call(uint64_t number)
{
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

static const struct restarted_call *interrupted_call(const struct user_regs_struct *registers)
{
    return (int64_t)registers->rax == -EINTR ? find_call(registers->orig_rax) : NULL;
}

static unsigned long long *timeout_of(struct user_regs_struct *registers, const struct restarted_call *call)
{
    return (unsigned long long *)((uintptr_t)registers + call->timeout);
}

bool call_will_restart(const struct user_regs_struct *registers)
{
    int64_t error = (int64_t)-registers->rax;
    return (int64_t)registers->orig_rax >= 0 &&
           ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK);
}

void restart_interrupted_call(struct call_restart *restart, struct user_regs_struct *registers)
{
    const struct restarted_call *call = interrupted_call(registers);
    if (!call)
        return;
    uint64_t timeout = call->timeout ? *timeout_of(registers, call) : 0;
    bool is_late = !restart->entered && (call->in_milliseconds ? (int32_t)timeout > 0 : timeout != 0);
    registers->rax = (uint64_t)-ERESTARTNOHAND;
    *restart = (struct call_restart){restart->entered ? restart->entered : clock_ns(CLOCK_MONOTONIC),
                                     true,
                                     registers->orig_rax,
                                     registers->rip,
                                     registers->rsp,
                                     is_late};
}

void restart_cancel(struct call_restart *restart, struct user_regs_struct *registers)
{
    if (!restart->is_due || (int64_t)registers->rax != -ERESTARTNOHAND)
        return;
    registers->rax = (uint64_t)-EINTR;
    registers->orig_rax = UINT64_MAX; /* in no call */
    restart->is_due = false;
}

/* Returns the argument for what is left of the struct timespec at ADDRESS, after PASSED nanoseconds. */
static uint64_t shorten_timespec(int32_t tid, uint64_t address, uint64_t passed, uint64_t sp)
{
    struct timespec left;
    if (!address || proc_read(tid, address, &left, sizeof(left)) != sizeof(left) || left.tv_sec > INT32_MAX)
        return address;
    uint64_t whole = (uint64_t)left.tv_sec * NSEC_PER_SEC + (uint64_t)left.tv_nsec,
             rest = whole - MIN(whole, passed);
    left = (struct timespec){(time_t)(rest / NSEC_PER_SEC), (long)(rest % NSEC_PER_SEC)};
    uint64_t spare = sp - RED_ZONE - sizeof(left);
    return proc_write(tid, spare, &left, sizeof(left)) ? spare : address;
}

void restart_enter(struct call_restart *restart, int32_t tid, struct user_regs_struct *registers)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (!restart->is_due || restart->number != registers->orig_rax || restart->ip != registers->rip ||
        restart->sp != registers->rsp) {
        *restart = (struct call_restart){now};
        return;
    }
    const struct restarted_call *call = find_call(restart->number);
    if (!call->timeout)
        return;
    unsigned long long *timeout = timeout_of(registers, call);
    uint64_t passed = now - restart->entered;
    restart->is_shortened = true;
    restart->timeout = *timeout;
    if (!call->in_milliseconds)
        *timeout = shorten_timespec(tid, *timeout, passed, registers->rsp);
    else if ((int32_t)*timeout > 0)
        *timeout = (uint32_t)*timeout - MIN((uint32_t)*timeout, passed / NSEC_PER_MS);
}

bool restart_leave(struct call_restart *restart, struct user_regs_struct *registers)
{
    if (restart->is_shortened)
        *timeout_of(registers, find_call(restart->number)) = restart->timeout;
    restart->is_shortened = false;
    const struct restarted_call *call = interrupted_call(registers);
    restart->is_due &= call != NULL;
    /* Another thread may take the signal that has woken this one. */
    return call && !call->on_any_file;
}
#endif
