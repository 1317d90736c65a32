/* Programs to trace, chosen by the first argument. Each exits with 0 only if it ran as it does untraced. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **arguments;
static atomic_int counter;
static sigjmp_buf recovery;
static int channel[2];

static void check(int holds)
{
    if (!holds)
        _exit(99);
}

static __attribute__((noinline)) int collatz(int value)
{
    int steps = 0;
    for (; value > 1; steps++)
        value = value % 2 ? 3 * value + 1 : value / 2;
    return steps;
}

static void work(void)
{
    static volatile int start = 27;
    for (int i = 0; i < 4; i++)
        check(collatz(start) == 111);
}

static void await_child(pid_t child)
{
    int status;
    check(waitpid(child, &status, 0) == child && status == 0);
}

static void start_thread(void *(*function)(void *))
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, function, NULL) == 0);
}

static void *worker(void *unused)
{
    prctl(PR_SET_NAME, "a worker");
    counter++;
    while (counter < 3)
        continue; /* so that all three run at once */
    work();
    return unused;
}

static void threads(void)
{
    pthread_t all[3];
    for (int i = 0; i < 3; i++)
        check(pthread_create(&all[i], NULL, worker, NULL) == 0);
    for (int i = 0; i < 3; i++)
        check(pthread_join(all[i], NULL) == 0);
}

static void *spinner(void *unused)
{
    while (++counter)
        work();
    return unused;
}

static void exit_under_threads(void)
{
    start_thread(spinner);
    while (counter < 2)
        continue;
}

static void exec_self(void)
{
    execl(arguments[0], arguments[0], "work", NULL);
    check(0);
}

static void *exec_thread(void *unused)
{
    exec_self();
    return unused;
}

static void exec_from_thread(void)
{
    start_thread(exec_thread);
    spinner(NULL);
}

static void children(void)
{
    work();
    pid_t child = fork();
    work();
    if (!child)
        exec_self();
    await_child(child);
    check(posix_spawn(&child, arguments[0], NULL, NULL, (char *[]){arguments[0], "work", NULL}, NULL) == 0);
    await_child(child);
}

static void count_signal(int signal)
{
    counter += signal != 0;
}

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

static void signals(void)
{
    signal(SIGUSR1, count_signal);
    signal(SIGUSR2, SIG_IGN);
    raise(SIGUSR1);
    raise(SIGUSR2);
    raise(SIGWINCH);
    check(counter == 1);
    /* With SA_NODEFER the tracer's traps in the handler do not make the kernel drop it. */
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_NODEFER}, NULL);
    __asm__ volatile("int3" ::: "memory");
    kill(getpid(), SIGTRAP);
    check(counter == 3);

    signal(SIGSEGV, recover);
    signal(SIGILL, recover);
    static int *volatile nowhere = (int *)8;
    if (!sigsetjmp(recovery, 1))
        check(*nowhere == 12345);
    if (!sigsetjmp(recovery, 1))
        ((void (*)(void))nowhere)();
    if (!sigsetjmp(recovery, 1))
        __builtin_trap();
}

static void trap_flag(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_NODEFER}, NULL);
    __asm__ volatile("sub $128, %%rsp; pushf; pushf; orw $0x100, (%%rsp); popf; nop; jmp 1f; 1: popf;"
                     "add $128, %%rsp" ::
                         : "memory", "cc");
    check(counter == 3);
}

static void start_timer(void (*handler)(int), int flags, int microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {.tv_usec = microseconds}}, NULL);
}

static void timer(void)
{
    for (int i = 0; i < 5; i++)
        for (start_timer(count_signal, 0, 1000); counter == i;)
            work();
}

static void feed_channel(int signal)
{
    check(write(channel[1], &signal, 1) == 1);
}

static void restart(void)
{
    char byte;
    check(pipe(channel) == 0);
    start_timer(feed_channel, SA_RESTART, 20000);
    check(read(channel[0], &byte, 1) == 1 && byte == SIGALRM);
    start_timer(SIG_IGN, 0, 20000);
    check(nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL) == 0);
}

static void job_control(void)
{
    atomic_int *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        while (!*shared)
            work();
        _exit(0);
    }
    for (int i = 0, status; i < 3; i++) {
        work();
        kill(child, SIGSTOP);
        check(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        kill(child, SIGCONT);
    }
    *shared = 1;
    await_child(child);
}

static void *call_plugin(const char *path, int expected)
{
    void *library = dlopen(path, RTLD_NOW);
    check(library != NULL);
    int (*plugin)(int) = dlsym(library, "plugin");
    check(plugin(10) == expected);
    dlclose(library);
    return (void *)plugin;
}

static void remap(void)
{
    void *first = call_plugin(arguments[2], 45);
    check(call_plugin(arguments[3], 12) == first);
    call_plugin(arguments[2], 45);
}

static void vdso(void)
{
    struct timespec now;
    check(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && time(NULL) > 0);
}

/* Rewrites a function, with and without a change of protection in between. */
static void jit(void)
{
    unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static const unsigned char return_number[] = {0xb8, 0, 0, 0, 0, 0xc3};
    for (int i = 1; i <= 4; i++) {
        memset(code, 0x90, (size_t)i);
        memcpy(code + i, return_number, sizeof(return_number));
        code[i + 1] = (unsigned char)i;
        check(mprotect(code, 4096, PROT_READ | PROT_EXEC | (i > 2 ? PROT_WRITE : 0)) == 0);
        check(((int (*)(void))code)() == i);
        if (i <= 2)
            check(mprotect(code, 4096, PROT_READ | PROT_WRITE) == 0 && code[i + 5] == 0xc3);
    }
}

static void say_ready(void)
{
    check(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void spin(void)
{
    say_ready();
    spinner(NULL);
}

static void sleep_for_ever(void)
{
    say_ready();
    pause();
}

static void echo(void)
{
    char byte;
    say_ready();
    check(read(STDIN_FILENO, &byte, 1) == 1 && write(STDOUT_FILENO, &byte, 1) == 1);
}

static void exit_42(void)
{
    exit(42);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"work", work},
        {"threads", threads},
        {"exit-under-threads", exit_under_threads},
        {"exec-from-thread", exec_from_thread},
        {"children", children},
        {"signals", signals},
        {"trap-flag", trap_flag},
        {"timer", timer},
        {"restart", restart},
        {"job-control", job_control},
        {"remap", remap},
        {"vdso", vdso},
        {"jit", jit},
        {"spin", spin},
        {"sleep", sleep_for_ever},
        {"echo", echo},
        {"exit-42", exit_42},
        {"abort", abort},
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 98;
}
