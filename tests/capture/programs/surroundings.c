/* Programs that notice a careless tracer. Each exits with 0 only if it ran as it does untraced. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

enum {
    PAGE = 4096
};

static volatile sig_atomic_t caught;

static void check(int holds)
{
    if (!holds)
        _exit(99);
}

static void catch (int signal)
{
    caught = signal;
}

/* Sends SIGNAL to the caller until it is killed, so a timeout that started anew each time would never end. */
static pid_t pester(int signal)
{
    pid_t parent = getpid(), child = fork();
    while (!child && kill(parent, signal) == 0)
        usleep(5000);
    check(child > 0);
    return child;
}

static void dismiss(pid_t child)
{
    kill(child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0)
        continue;
}

static __attribute__((noinline)) void wait_in_vain(void)
{
    struct epoll_event event;
    check(epoll_wait(epoll_create1(0), &event, 1, 60) == 0);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    struct timespec limit = {.tv_nsec = 60000000};
    check(sigtimedwait(&set, NULL, &limit) < 0 && errno == EAGAIN && limit.tv_nsec == 60000000);
}

static void ignored_signals(void)
{
    pid_t child = pester(SIGWINCH);
    wait_in_vain();
    dismiss(child);

    int ends[2];
    char byte;
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    check(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 150000},
                     sizeof(struct timeval)) == 0);
    if (!fork())
        _exit(usleep(30000));
    check(read(ends[0], &byte, 1) < 0 && errno == EAGAIN);
}

static void caught_signals(void)
{
    struct epoll_event event;
    signal(SIGUSR1, catch);
    pid_t child = pester(SIGUSR1);
    check(epoll_wait(epoll_create1(0), &event, 1, -1) < 0 && errno == EINTR && caught == SIGUSR1);
    dismiss(child);
}

static void blocked_trap(void)
{
    sigset_t set;
    sigfillset(&set);
    signal(SIGTRAP, catch);
    signal(SIGUSR1, catch);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    sigdelset(&set, SIGUSR1);
    check(sigsuspend(&set) < 0 && caught == SIGUSR1);
    sigprocmask(SIG_BLOCK, NULL, &set);
    check(sigismember(&set, SIGTRAP) && signal(SIGTRAP, SIG_DFL) == catch);
}

static void blocked_fault(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): it is meant to crash */
}

static void many_children(void)
{
    int channel[2], status, count = 0;
    check(pipe(channel) == 0);
    for (int i = 0; i < 80; i++) {
        if (!fork()) {
            close(channel[1]);
            _exit((int)read(channel[0], &status, 1));
        }
    }
    close(channel[1]);
    while (wait(&status) > 0)
        count += status == 0;
    check(count == 80);
}

static void undumpable(void)
{
    int status;
    check(prctl(PR_SET_DUMPABLE, 0) == 0);
    if (!fork())
        _exit(7 + prctl(PR_GET_DUMPABLE));
    check(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

/* Writes a function that returns NUMBER after that many nops, and calls it at RUN. */
static void generate(uint8_t *write, uint8_t *run, int number)
{
    memset(write, 0x90, (size_t)number);
    memcpy(write + number, (uint8_t[]){0xb8, (uint8_t)number, 0, 0, 0, 0xc3}, 6);
    check(((int (*)(void))run)() == number);
}

static __attribute__((noinline, aligned(64))) int patched(void)
{
    __asm__ volatile(".fill 32, 1, 0x90");
    return -1;
}

static void generated_code(void)
{
    int all = PROT_READ | PROT_WRITE | PROT_EXEC, file = memfd_create("code", 0);
    uint8_t *code = mmap(NULL, 2 * PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char name[32];
    snprintf(name, sizeof(name), "perf-%d.map", getpid());
    FILE *map = fopen(name, "w");
    fprintf(map, "%lx 40 made_here\n", (uintptr_t)code + PAGE - 8);
    fclose(map);
    for (int i = 1; i < 12; i++)
        generate(code + PAGE - 8, code + PAGE - 8, i);

    check(ftruncate(file, PAGE) == 0);
    uint8_t *to_write = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    uint8_t *to_run = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
    generate(to_write, to_run, 5);
    generate(to_write, to_run, 2);

    int (*volatile function)(void) = patched;
    uint8_t *own = (uint8_t *)function;
    check(function() == -1 && mprotect(own - (uintptr_t)own % PAGE, PAGE, all) == 0);
    generate(own, own, 3);
    int status;
    if (!fork()) {
        generate(code, code, 4);
        _exit(function());
    }
    check(wait(&status) > 0 && WEXITSTATUS(status) == 3);
    for (int i = 0; i < 100; i++)
        check(((int (*)(void))(code + PAGE - 8))() == 11);
}

/* Rewrites pieces that overlap, across the end of a page, with and without a change of protection. */
static void rewritten_code(void)
{
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    uint8_t *code = mmap(NULL, 2 * PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 1000; i++) {
        uint8_t *place = code + PAGE - 60 + i * 37 % 90;
        if (i % 4 == 0 && i > 500)
            check(mprotect(code, 2 * PAGE, PROT_READ) == 0 && mprotect(code, 2 * PAGE, all) == 0);
        generate(place, place, i % 7);
        generate(code + 100, code + 100, 3);
    }
}

/* Changes code that it cannot write to, after that has run. */
static void read_only_code(void)
{
    int (*volatile function)(void) = patched;
    int file = memfd_create("code", 0);
    check(ftruncate(file, PAGE) == 0);
    uint8_t *to_write = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    uint8_t *to_run = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    generate(to_write, to_run, 5);
    generate(to_write, to_run, 2);
    check(function() == -1);
    /* Some kernels forbid this. */
    if (pwrite(open("/proc/self/mem", O_RDWR), to_write, 8, (off_t)function) == 8)
        check(function() == 2);
}

enum {
    ROUNDS = 1500
};

static long total;

/* Adds to the total without a lock, which is sound on one CPU only if interrupted sequences are aborted. */
static void *add_in_sequences(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
#ifdef RSEQ_SIG
        if (__rseq_size) {
            __asm__ volatile(".pushsection .data; .balign 32; 3: .quad 0, 1f, 2f - 1f, 4f; .popsection\n"
                             "jmp 4f; .long %c2; 4: lea 3b(%%rip), %%rax; mov %%rax, %%fs:8(%1)\n"
                             "1: mov %0, %%rax; .fill 17, 1, 0x90; inc %%rax; mov %%rax, %0; 2:"
                             : "+m"(total)
                             : "r"(__rseq_offset), "i"(RSEQ_SIG)
                             : "rax", "memory", "cc");
            continue;
        }
#endif
        __atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
    }
    return unused;
}

static void sequences(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    pthread_t thread;
    check(sched_setaffinity(0, sizeof(one), &one) == 0);
    check(pthread_create(&thread, NULL, add_in_sequences, NULL) == 0);
    add_in_sequences(NULL);
    check(pthread_join(thread, NULL) == 0 && total == 2 * ROUNDS);
}

static void leave_well(int signal)
{
    _exit(signal != SIGSEGV);
}

static void protection_key(void)
{
    volatile char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    if (key < 0)
        _exit(77);
    check(pkey_mprotect((void *)page, PAGE, PROT_READ | PROT_WRITE, key) == 0);
    signal(SIGSEGV, leave_well);
    *page = 1;
    check(0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"ignored-signals", ignored_signals},
        {"caught-signals", caught_signals},
        {"blocked-trap", blocked_trap},
        {"blocked-fault", blocked_fault},
        {"sequences", sequences},
        {"protection-key", protection_key},
        {"read-only-code", read_only_code},
        {"many-children", many_children},
        {"undumpable", undumpable},
        {"rewritten-code", rewritten_code},
        {"generated-code", generated_code},
    };
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 98;
}
