/* Programs that wait for something that a careless tracer would keep from them, chosen by the first argument.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    WORDS = 1 << 18,
    SIZE = WORDS * sizeof(uint32_t),
    MISSING = 77, /* the status if the machine lacks something */
};

static const char *manner;
static volatile sig_atomic_t caught;
static uint32_t sent[WORDS], received[WORDS + 1];
static int ends[2];

static void check(int holds)
{
    if (!holds)
        _exit(99);
}

static int is(const char *name)
{
    return strcmp(manner, name) == 0;
}

static void note(int signal)
{
    caught = signal;
}

static __attribute__((noinline)) void marked(void)
{
    __asm__ volatile("");
}

static __attribute__((noinline)) void spin(void)
{
    while (!caught)
        continue;
}

/* So many that the tracer stops looking at them. */
static void make_many_calls(void)
{
    for (int i = 0; i < 30000; i++)
        getppid();
}

static void cpu_time(void)
{
    timer_t timer;
    if (is("unseen"))
        make_many_calls();
    signal(is("virtual") ? SIGVTALRM : is("posix") ? SIGALRM : SIGPROF, note);
    if (is("posix"))
        check(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0 &&
              timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000000}, NULL) == 0);
    else if (!is("clock"))
        setitimer(is("virtual") ? ITIMER_VIRTUAL : ITIMER_PROF,
                  &(struct itimerval){.it_value.tv_usec = is("virtual") ? 1000 : 50000}, NULL);
    for (clock_t start = clock(); is("clock") && !caught; caught = clock() - start > CLOCKS_PER_SEC / 20)
        for (volatile int i = 0; i < 20000; i++)
            continue;
    spin();
}

static int faults;

static void *supply_pages(void *unused)
{
    static char page[PAGE] __attribute__((aligned(PAGE))) = {42};
    for (struct uffd_msg message; read(faults, &message, sizeof(message)) > 0;)
        ioctl(faults, UFFDIO_COPY,
              &(struct uffdio_copy){message.arg.pagefault.address & -(uint64_t)PAGE, (uintptr_t)page, PAGE});
    return unused;
}

static __attribute__((noinline)) void touch(volatile char *pages)
{
    pages[PAGE + 1] = 7;
    check(pages[0] == 42 && pages[PAGE] == 42 && pages[PAGE + 1] == 7);
}

static void userfaults(void)
{
    if (is("unseen"))
        make_many_calls();
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    faults = (int)syscall(SYS_userfaultfd, 0);
    if (faults < 0)
        faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}) != 0)
        _exit(MISSING);
    struct uffdio_register range = {{(uintptr_t)pages, 2 * PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    pthread_t thread;
    check(ioctl(faults, UFFDIO_REGISTER, &range) == 0 &&
          pthread_create(&thread, NULL, supply_pages, NULL) == 0);
    touch(pages);
}

static void open_channel(void)
{
    if (syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), STDERR_FILENO, 0) < 0)
        _exit(MISSING);
    check((is("write") || is("writev") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    for (uint32_t i = 0; i < WORDS; i += 251)
        sent[i] = i;
}

static ssize_t send_all(void)
{
    struct iovec parts[] = {
        {sent, 1000}, {NULL, 0}, {(char *)sent + 1000, SIZE - 1004}, {sent + WORDS - 1, 4}};
    ssize_t count = is("write")     ? write(ends[1], sent, SIZE)
                    : is("writev")  ? writev(ends[1], parts, 4)
                    : is("sendmsg") ? sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0)
                                    : send(ends[1], sent, SIZE, 0);
    close(ends[1]);
    return count;
}

/* Waits until the sender has begun, so that it is in its call. */
static void await_bytes(void)
{
    for (int count = 0; ioctl(ends[0], FIONREAD, &count) == 0 && !count;)
        usleep(1000);
}

/* Gives TARGET, unless that is 0, a signal that it ignores before each part. */
static size_t receive_all(pid_t target)
{
    size_t size = 0;
    for (ssize_t count = 1; count > 0; size += (size_t)count) {
        if (target)
            kill(target, SIGWINCH);
        count = read(ends[0], (char *)received + size, sizeof(received) - size);
    }
    check(memcmp(sent, received, size) == 0);
    return size;
}

static void ignored_write(void)
{
    open_channel();
    pid_t parent = getpid();
    if (!fork()) {
        close(ends[1]);
        await_bytes();
        _exit(receive_all(parent) != SIZE);
    }
    int status;
    check(send_all() == SIZE && wait(&status) > 0 && status == 0);
    marked();
}

static void caught_write(void)
{
    open_channel();
    signal(SIGUSR1, note);
    pid_t parent = getpid();
    if (!fork()) {
        await_bytes();
        kill(parent, SIGWINCH);
        usleep(20000);
        _exit(kill(parent, SIGUSR1));
    }
    ssize_t count = send_all();
    check(caught && count > 0 && count < SIZE && receive_all(0) == (size_t)count);
    marked();
}

static void ignored_receive(void)
{
    open_channel();
    pid_t parent = getpid();
    if (!fork()) {
        for (size_t done = 0; done < SIZE; done += SIZE / 8)
            check(write(ends[1], (char *)sent + done, SIZE / 8) == SIZE / 8 && kill(parent, SIGWINCH) == 0);
        _exit(0);
    }
    check(recv(ends[0], received, SIZE, MSG_WAITALL) == SIZE && memcmp(sent, received, SIZE) == 0);
    marked();
}

static void *send_plainly(void *count)
{
    *(ssize_t *)count = send_all();
    return NULL;
}

static void *send_unseen(void *count)
{
    make_many_calls();
    return send_plainly(count);
}

static void held_write(void)
{
    open_channel();
    pthread_t thread;
    ssize_t count;
    check(pthread_create(&thread, NULL, send_unseen, &count) == 0);
    await_bytes();
    marked();
    check(receive_all(0) == SIZE && pthread_join(thread, NULL) == 0 && count == SIZE);
}

/* Tells the test that it is ready, and waits for its word. */
static void meet(void)
{
    char byte;
    check(write(STDOUT_FILENO, "x", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1);
}

static void attached_write(void)
{
    open_channel();
    pthread_t thread;
    ssize_t count;
    check(pthread_create(&thread, NULL, send_plainly, &count) == 0);
    await_bytes();
    meet();
    marked();
    meet();
    size_t size = receive_all(0);
    check(pthread_join(thread, NULL) == 0 && (size_t)count == size);
}

static void attached_timeout(void)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    check(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0 && write(STDOUT_FILENO, "x", 1) == 1);
    check(epoll_wait(poller, &event, 1, 1000000) == 1);
    marked();
}

static void timeout(void)
{
    pid_t parent = getpid(), child = fork();
    while (!child && kill(parent, SIGWINCH) == 0)
        usleep(20000);
    struct epoll_event event;
    check(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
    kill(child, SIGKILL);
    marked();
}

static int share(void *unused)
{
    meet();
    marked();
    return unused != NULL;
}

static void sharing_child(void)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    int status;
    check(clone(share, stack + sizeof(stack), CLONE_VM | SIGCHLD | (is("vfork") ? CLONE_VFORK : 0), NULL) >
          0);
    check(wait(&status) > 0 && status == 0);
    marked();
}

static void *doze(void *unused)
{
    for (;;)
        usleep(500);
    return unused;
}

static void note_alarm(int signal, siginfo_t *info, void *context)
{
    check(gettid() == getpid() && info->si_code == SI_KERNEL && context);
    caught = signal;
}

static void first_thread(void)
{
    pthread_t thread;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = note_alarm, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = 0; i < 3; i++)
        check(pthread_create(&thread, NULL, doze, NULL) == 0);
    for (int i = 0; i < 60; i++) {
        caught = 0;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
        while (!caught)
            usleep(5000);
    }
    marked();
}

static void closed_peer(void)
{
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (!fork()) {
        check(read(ends[1], received, 1) == 1);
        _exit(shutdown(ends[1], SHUT_RDWR));
    }
    close(ends[1]);
    check(write(ends[0], sent, SIZE) > 0);
    marked();
}

static void filtered_write(void)
{
    struct sock_filter no_write[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    check(pipe(ends) == 0);
    if (!fork()) {
        close(ends[1]);
        check(read(ends[0], received, 1) == 1 && kill(getppid(), SIGWINCH) == 0);
        usleep(50000);
        while (read(ends[0], received, SIZE) > 0)
            continue;
        _exit(0);
    }
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, no_write}) != 0)
        _exit(MISSING);
    check(writev(ends[1], &(struct iovec){sent, SIZE}, 1) > 0);
    marked();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } waits[] = {
        {"cpu-time", cpu_time},
        {"userfaults", userfaults},
        {"ignored-write", ignored_write},
        {"caught-write", caught_write},
        {"held-write", held_write},
        {"ignored-receive", ignored_receive},
        {"timeout", timeout},
        {"first-thread", first_thread},
        {"closed-peer", closed_peer},
        {"filtered-write", filtered_write},
        {"attached-write", attached_write},
        {"sharing-child", sharing_child},
        {"attached-timeout", attached_timeout},
    };
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    manner = argc > 2 ? argv[2] : "";
    size_t chosen = 0;
    while (strcmp(argv[1], waits[chosen].name) != 0)
        check(++chosen < sizeof(waits) / sizeof(waits[0]));
    waits[chosen].run();
    return 0;
}
