#ifdef __x86_64__
#include "capture/remainder.h"

#include "capture/proc.h"
#include "capture/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LARGEST_TRANSFER = 0x7ffff000 /* Linux cuts every longer one */
};

enum call_patience {
    WAITS_NOT,
    WAITS_A_WHILE,
    WAITS_FOR_ALL,
};

static uint64_t message_flags(const struct user_regs_struct *call)
{
    if (call->orig_rax == SYS_sendmsg)
        return call->rdx;
    return call->orig_rax == SYS_sendto || call->orig_rax == SYS_recvfrom ? call->r10 : 0;
}

static struct iovec rest_of_list(int32_t tid, uint64_t address, uint64_t count, uint64_t done)
{
    struct iovec list[IOV_MAX];
    count = proc_read(tid, address, list, MIN(count, ARRAY_SIZE(list)) * sizeof(*list)) / sizeof(*list);
    for (size_t i = 0; i < count; done -= list[i++].iov_len)
        if (done < list[i].iov_len)
            return (struct iovec){(void *)((uintptr_t)list[i].iov_base + done), list[i].iov_len - done};
    return (struct iovec){0};
}

/* The next stretch of memory of CALL after DONE bytes. It is empty if the call is whole, or of another kind.
 */
static struct iovec next_part(int32_t tid, const struct user_regs_struct *call, uint64_t done)
{
    struct msghdr message;
    bool wants_all = call->orig_rax == SYS_recvfrom && (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    if (call->orig_rax == SYS_write || call->orig_rax == SYS_sendto || wants_all)
        return (struct iovec){(void *)(call->rsi + done), call->rdx - MIN(call->rdx, done)};
    if (call->orig_rax == SYS_writev)
        return rest_of_list(tid, call->rsi, call->rdx, done);
    if (call->orig_rax == SYS_sendmsg &&
        proc_read(tid, call->rsi, &message, sizeof(message)) == sizeof(message))
        return rest_of_list(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, done);
    return (struct iovec){0};
}

static enum call_patience patience_of(int fd, bool receives)
{
    struct stat status;
    /* If the other end has gone, the count stands, and the next call must get the error. */
    if (fstat(fd, &status) != 0 || (fcntl(fd, F_GETFL) & O_NONBLOCK) ||
        poll(&(struct pollfd){fd, receives ? POLLRDHUP : 0}, 1, 0) != 0)
        return WAITS_NOT;
    if (!S_ISSOCK(status.st_mode))
        return S_ISFIFO(status.st_mode) || isatty(fd) ? WAITS_FOR_ALL : WAITS_NOT;
    int type = 0;
    struct timeval limit = {0};
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
    getsockopt(fd, SOL_SOCKET, receives ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &(socklen_t){sizeof(limit)});
    return type != SOCK_STREAM ? WAITS_NOT : limit.tv_sec || limit.tv_usec ? WAITS_A_WHILE : WAITS_FOR_ALL;
}

/* The call that transfers the rest. On a socket that must not raise SIGPIPE, as some bytes have been written.
 */
static uint64_t sequel_of(int32_t tid, const struct user_regs_struct *call)
{
    if (call->orig_rax != SYS_write && call->orig_rax != SYS_writev)
        return call->orig_rax == SYS_recvfrom ? SYS_recvfrom : SYS_sendto;
    struct proc_path link = proc_descriptor_path(tid, (int)call->rdi);
    struct stat status;
    return stat(link.text, &status) == 0 && S_ISSOCK(status.st_mode) ? SYS_sendto : SYS_write;
}

/* A seccomp filter of the program's own may kill it for a call that it never makes itself. */
static bool may_go_on(int32_t tid, const struct user_regs_struct *call)
{
    return sequel_of(tid, call) == call->orig_rax || proc_compare_filters(tid) <= 0;
}

/* How long the call that has just ended would have waited for the bytes that its count leaves out. */
static enum call_patience patience_for_rest(int32_t tid, const struct user_regs_struct *call)
{
    if (!call->rax || call->rax >= LARGEST_TRANSFER || (message_flags(call) & MSG_DONTWAIT) ||
        !next_part(tid, call, call->rax).iov_len || !may_go_on(tid, call))
        return WAITS_NOT;
    int fd = proc_borrow_file(tid, (int)call->rdi);
    if (fd < 0)
        return WAITS_NOT;
    enum call_patience patience = patience_of(fd, call->orig_rax == SYS_recvfrom);
    close(fd);
    return patience;
}

bool remainder_cancel(struct call_remainder *remainder, struct user_regs_struct *registers)
{
    if (!remainder->done)
        return false;
    /* The kernel may have backed up to the call already, or be at its start. */
    registers->rip = remainder->call.rip;
    registers->rax = remainder->done;
    registers->orig_rax = UINT64_MAX;
    remainder->done = 0;
    return true;
}

void remainder_at_stop(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers,
                       int signal)
{
    if (!remainder->done && (remainder->is_final || patience_for_rest(tid, registers) == WAITS_NOT))
        return;
    if (!remainder->done) {
        *remainder = (struct call_remainder){registers->rax, *registers};
        registers->rax = (uint64_t)-ERESTARTNOHAND;
    }
    if (signal && !proc_ignores_signal(tid, signal))
        remainder_cancel(remainder, registers);
}

void remainder_enter(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers)
{
    remainder->is_final = false;
    if (!remainder->done)
        return;
    const struct user_regs_struct *call = &remainder->call;
    struct iovec part = next_part(tid, call, remainder->done);
    registers->rsi = (uintptr_t)part.iov_base;
    registers->rdx = part.iov_len;
    registers->orig_rax = sequel_of(tid, call);
    if (registers->orig_rax == SYS_write)
        return;
    registers->r10 =
        (message_flags(call) & ~(uint64_t)MSG_FASTOPEN) | (call->orig_rax == SYS_recvfrom ? 0 : MSG_NOSIGNAL);
    registers->r8 = registers->r9 = 0;
}

bool remainder_leave(struct call_remainder *remainder, int32_t tid, struct user_regs_struct *registers)
{
    if (remainder->done) {
        int64_t result = (int64_t)registers->rax;
        bool goes_on = result == (int64_t)registers->rdx || result == -EINTR || call_will_restart(registers);
        *registers = remainder->call;
        registers->rax = remainder->done + (uint64_t)MAX(result, 0);
        remainder->done = 0;
        remainder->is_final = !result || (result < 0 && !goes_on);
        if (remainder->is_final || goes_on)
            return !remainder->is_final && patience_for_rest(tid, registers) != WAITS_NOT;
    }
    /* Another thread may take the signal that has woken this one. */
    return patience_for_rest(tid, registers) == WAITS_FOR_ALL;
}
#endif
