/*
 * Writes what a --call-graph dwarf sample would hold, from deep inside itself: a line of registers in the
 * order of perf's masks, a line with the stack in hexadecimal, and then its address maps.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static char **stack_end;
static volatile int returns; /* counted so that no call becomes a jump */

static void print_registers(const unsigned long *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%lx ", values[i]);
}

#define PRINT_REGISTERS(...)                                                                                 \
    print_registers((unsigned long[]){__VA_ARGS__}, sizeof((unsigned long[]){__VA_ARGS__}) / sizeof(long))

/* Returns the stack pointer. */
static unsigned long print_context(const mcontext_t *context)
{
#if defined(__x86_64__)
    const unsigned long *r = (const unsigned long *)context->gregs;
    PRINT_REGISTERS(r[REG_RAX], r[REG_RBX], r[REG_RCX], r[REG_RDX], r[REG_RSI], r[REG_RDI], r[REG_RBP],
                    r[REG_RSP], r[REG_RIP], 0, 0, 0);
    print_registers(r + REG_R8, 8);
    return r[REG_RSP];
#elif defined(__i386__)
    const unsigned long *r = (const unsigned long *)context->gregs;
    PRINT_REGISTERS(r[REG_EAX], r[REG_EBX], r[REG_ECX], r[REG_EDX], r[REG_ESI], r[REG_EDI], r[REG_EBP],
                    r[REG_ESP], r[REG_EIP]);
    return r[REG_ESP];
#elif defined(__aarch64__)
    print_registers((const unsigned long *)context->regs, 31);
    PRINT_REGISTERS(context->sp, context->pc);
    return context->sp;
#elif defined(__arm__)
    print_registers(&context->arm_r0, 16);
    return context->arm_sp;
#elif defined(__powerpc64__)
    print_registers(context->gp_regs, 37);
    return context->gp_regs[1];
#elif defined(__riscv)
    print_registers(context->__gregs, 32);
    return context->__gregs[2];
#elif defined(__s390x__)
    print_registers(context->gregs, 16);
    print_registers((unsigned long[17]){0}, 17);
    PRINT_REGISTERS(context->psw.addr);
    return context->gregs[15];
#endif
}

static void dump(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info, void *context)
{
    const unsigned char *byte = (const unsigned char *)print_context(&((ucontext_t *)context)->uc_mcontext);
    putchar('\n');
    for (; byte < (const unsigned char *)stack_end; byte++)
        printf("%02x", *byte);
    putchar('\n');
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        putchar(c);
    fflush(stdout);
    _exit(0);
}

static volatile int *volatile nowhere;

KEPT static void leaf(void)
{
    *nowhere = 1;
}

KEPT static void with_alloca(size_t size)
{
    volatile char *buffer = alloca(size);
    buffer[0] = 1;
    leaf();
    returns += buffer[0];
}

static inline __attribute__((always_inline)) void inlined(void)
{
    with_alloca(100 + (size_t)returns);
    returns++;
}

KEPT static void realigned(void)
{
    volatile char buffer[64] __attribute__((aligned(64)));
    buffer[0] = 1;
    inlined();
    returns += buffer[0];
}

KEPT static void recursive(int depth)
{
    if (depth)
        recursive(depth - 1);
    else
        realigned();
    returns++;
}

KEPT static void on_signal(int number)
{
    recursive(number - SIGUSR1 + 2);
    returns++;
}

/* With an argument, the chain goes through the frame of a signal. */
int main(int argc, char **argv)
{
    stack_end = argv;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = dump, .sa_flags = SA_SIGINFO}, NULL);
    signal(SIGUSR1, on_signal);
    if (argc > 1)
        raise(SIGUSR1);
    recursive(argc + 1);
    return returns;
}
