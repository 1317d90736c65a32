/* A workload with loops, calls and an inlined function, and no need of the C library's start-up code. */
#ifndef ROUNDS
#define ROUNDS 2
#endif

volatile unsigned sink;

static inline __attribute__((always_inline)) void mix(unsigned value)
{
    sink = sink * 31 + value;
}

__attribute__((noinline)) static void inner(unsigned round)
{
    for (unsigned i = 0; i < 4 + round % 3; i++)
        mix(i);
}

__attribute__((noinline)) static void outer(unsigned round)
{
    inner(round);
    sink++;
}

__attribute__((noinline)) static void aside(void)
{
    sink--;
}

void begin(void);

void begin(void)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        outer(round);
        aside();
    }
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
    __builtin_unreachable();
}
