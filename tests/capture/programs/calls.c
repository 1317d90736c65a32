/* Programs of which only a part is traced, chosen by the first argument. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static char **arguments;
static jmp_buf recovery;
static atomic_long counter, asked;
static atomic_int is_over;

static void check(int holds)
{
    if (!holds)
        _exit(99);
}

static int leaf(int value)
{
    return value + 1;
}

static int target(int rounds)
{
    int sum = 0;
    for (int i = 0; i < rounds; i++)
        sum = leaf(sum);
    sum = leaf(sum); /* the marked line */

    return sum - 1;
}

static void left(int rounds)
{
    check(target(rounds) == rounds);
}

static void right(int rounds)
{
    check(target(rounds) == rounds);
}

/* Its last line has only the return. */
static __attribute__((naked)) void epilogue(void)
{
    __asm__(
        "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16; pop %rbp; .cfi_adjust_cfa_offset -8");
    __asm__("ret"); /* the last line */
}

static void four_calls(void)
{
    epilogue();
    left(1);
    right(2);
    left(3);
    right(4);
}

static inline __attribute__((always_inline)) void inlined(int rounds)
{
    left(rounds); /* the inlined line */
}

static void copies(void)
{
    if (is_over)
        inlined(1);
    inlined(2);
    inlined(3);
}

static int descend(int depth)
{
    return depth ? descend(depth - 1) + 1 : target(1);
}

static void recursion(void)
{
    check(descend(3) == 4 && descend(9000) == 9001);
}

static void leap(void)
{
    longjmp(recovery, 1);
}

static void escape(void)
{
    if (!setjmp(recovery))
        leap();
    left(200);
}

static void handler(int signal)
{
    left(signal * 10);
}

static void provoke(void)
{
    raise(SIGUSR1);
    right(1);
}

/* The handler's stack lies above that of what it interrupts. */
static void in_handler(void)
{
    char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    provoke();
}

static ucontext_t visitor, visited;

static void visit(void)
{
    left(1);
}

static void *switch_and_back(void *unused)
{
    check(swapcontext(&visitor, &visited) == 0);
    right(1);
    return unused;
}

static void *switch_then_call(void *unused)
{
    switch_and_back(unused);
    left(1);
    return unused;
}

/* The stack of the coroutine lies above that of the thread. */
static void coroutine(void)
{
    char stack[1 << 16];
    getcontext(&visited);
    visited.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    visited.uc_link = &visitor;
    makecontext(&visited, visit, 0);
    pthread_t thread;
    check(pthread_create(&thread, NULL, switch_then_call, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void *worker(void *unused)
{
    for (int i = 0; i < 50; i++)
        left(2);
    return unused;
}

static void threads(void)
{
    pthread_t all[4];
    for (int i = 0; i < 4; i++)
        check(pthread_create(&all[i], NULL, worker, NULL) == 0);
    for (int i = 0; i < 4; i++)
        check(pthread_join(all[i], NULL) == 0);
}

static void *answerer(void *unused)
{
    while (!asked)
        counter++;
    for (long i = 0; i < 2000000; i++)
        counter++;
    is_over = 1;
    return unused;
}

static void ask(void)
{
    for (int i = 0; i < 100; i++)
        counter++;
    asked = counter;
    while (!is_over)
        continue;
}

/* The traced call cannot return unless another thread runs. */
static void waiting(void)
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, answerer, NULL) == 0);
    while (!counter)
        continue;
    ask();
    check(pthread_join(thread, NULL) == 0 && counter >= asked + 2000000);
}

static void children(void)
{
    for (int i = 0, status; i < 3; i++) {
        if (!fork()) {
            left(1);
            if (i == 1)
                execl(arguments[0], arguments[0], "four-calls", NULL);
            _exit(0);
        }
        check(wait(&status) > 0 && status == 0);
    }
}

static void undumpable_children(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    children();
}

static void plugins(void)
{
    for (int i = 2; arguments[i]; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        check(library && ((int (*)(int))dlsym(library, "plugin"))(10) > 0);
        dlclose(library);
    }
}

static void store(int *where)
{
    *where = 1;
}

static void crash(void)
{
    escape();
    for (int i = 0; i < 300; i++)
        right(3);
    store((int *)24);
}

static void *keep_calling(void *unused)
{
    while (!is_over) {
        left(3);
        counter++;
    }
    return unused;
}

static void *keep_waiting(void *poller)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct epoll_event event;
    check(epoll_wait(*(int *)poller, &event, 1, -1) == 1);
    pthread_sigmask(SIG_BLOCK, NULL, &all);
    check(sigismember(&all, SIGTRAP));
    return NULL;
}

/* Answers each line once its busy threads have made more calls. */
static void serve(void)
{
    int channel[2], poller = epoll_create1(0);
    check(pipe(channel) == 0);
    check(epoll_ctl(poller, EPOLL_CTL_ADD, channel[0], &(struct epoll_event){.events = EPOLLIN}) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t all[3];
    for (int i = 0; i < 3; i++)
        check(pthread_create(&all[i], NULL, i ? keep_calling : keep_waiting, &poller) == 0);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        for (long before = counter; counter < before + 10;)
            poll(NULL, 0, 1);
        check(write(STDOUT_FILENO, &byte, 1) == 1);
    }
    is_over = 1;
    check(write(channel[1], "", 1) == 1);
    for (int i = 0; i < 3; i++)
        check(pthread_join(all[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"four-calls", four_calls}, {"recursion", recursion}, {"escape", escape},
        {"in-handler", in_handler}, {"threads", threads},     {"waiting", waiting},
        {"children", children},     {"plugins", plugins},     {"undumpable", undumpable_children},
        {"crash", crash},           {"serve", serve},         {"coroutine", coroutine},
        {"copies", copies},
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
