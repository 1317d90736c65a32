/* A program without a C library, so that one compiler builds it for every architecture. */

#define NOINLINE __attribute__((noinline))

enum {
    LIMIT = 400,
};

static unsigned char composite[LIMIT];

static inline unsigned mix(unsigned hash, unsigned value)
{
    hash ^= value;
    return (hash << 5) + (hash >> 3);
}

static NOINLINE void strike_multiples(unsigned prime)
{
#pragma clang loop unroll(disable) vectorize(disable)
    for (unsigned i = prime * prime; i < LIMIT; i += prime)
        composite[i] = 1;
}

static NOINLINE unsigned sieve(void)
{
    unsigned hash = 0;
    for (unsigned n = 2; n < LIMIT; n++) {
        if (composite[n])
            continue;
        strike_multiples(n);
        hash = mix(hash, n);
    }
    return hash;
}

static _Noreturn void leave(void)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
#elif defined(__i386__)
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, #0; mov x8, #93; svc #0");
#elif defined(__arm__)
    __asm__ volatile("movs r0, #0; movs r7, #1; svc #0");
#elif defined(__powerpc__)
    __asm__ volatile("li 3, 0; li 0, 1; sc");
#elif defined(__riscv)
    __asm__ volatile("li a0, 0; li a7, 93; ecall");
#elif defined(__s390x__)
    __asm__ volatile("lghi %r2, 0; svc 1");
#endif
    __builtin_unreachable();
}

volatile unsigned result;

void start(void);

void start(void)
{
    result = sieve();
    leave();
}
