/* Prints digests of what many kinds of instruction compute, which must be the same however it is run. */
#include <fenv.h>
#include <immintrin.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    STATUS_FLAGS = 0x8d5,
};

static uint64_t digest;
static uint8_t *pages; /* two that can be written, one that can only be read, and one that is not there */
static sigjmp_buf recovery;
__thread uint64_t own = 77;

static void take(uint64_t value)
{
    digest = (digest ^ value) * 0x9e3779b97f4a7c15 + (digest >> 31);
}

static void take_bytes(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        take(bytes[i]);
}

static void show(const char *name)
{
    printf("%s %lx\n", name, digest);
}

/* Runs CODE on rax, rbx, rcx and rdx, with r13 and rsi at memory that spans two pages. */
#define TRY(code)                                                                                            \
    do {                                                                                                     \
        uint64_t a = digest, b = digest >> 9 | 1, c = digest >> 40, d = 0, flags;                            \
        uint8_t *place = pages + PAGE - digest % 12;                                                         \
        __asm__ volatile("lea -128(%%rsp), %%rsp; mov %%rsi, %%r13; cmp %%rax, %%rbx\n" code                 \
                         "\npushf; pop %%rdi; lea 128(%%rsp), %%rsp"                                         \
                         : "+a"(a), "+b"(b), "+c"(c), "+d"(d), "=&D"(flags)                                  \
                         : "S"(place)                                                                        \
                         : "r8", "r13", "xmm0", "xmm9", "memory", "cc");                                     \
        take(a ^ b * 3 ^ c * 5 ^ d * 7);                                                                     \
        take((flags & STATUS_FLAGS) ^ *(volatile uint64_t *)place);                                          \
    } while (0)

static void integers(void)
{
    for (int i = 0; i < 12; i++) {
        TRY("adc %%rax, (%%r13); sbb 2(%%rsi), %%bh; xchg %%ah, 1(%%rsi)");
        TRY("div %%rbx; mov $2, %%r8; imul $-77, -8(%%rsi,%%r8,4), %%ecx");
        TRY("rcl %%cl, %%rax; shld %%cl, %%ebx, (%%rsi); sarw $3, 0x100(%%r13); setp %%dl");
        TRY("bsf %%rcx, %%rdx; bswap %%eax; btc %%rcx, %%rbx; btsq $35, (%%rsi)");
        TRY("and $255, %%ecx; btc %%rcx, (%%rsi); mov 24(%%rsi), %%rdx");
        TRY("xadd %%rax, (%%rsi); cmpxchg %%ecx, (%%r13); cmovl (%%rsi), %%edx; cmpxchg8b (%%rsi)");
        TRY("lock incl -2048(%%rsi); movsbq -2048(%%rsi), %%rdx; cqo; lahf; cmc");
        TRY("lea -5(%%rax,%%rbx,8), %%ecx; lea 3(%%eax,%%ebx), %%rdx; lea (%%rbx,%%rax), %%bx");
        TRY("push (%%rsi); push $-3; push %%rax; pop %%rcx; pop %%rdx; popq 8(%%rsi); pushw %%bx; popw %%ax");
        TRY("push %%rbp; mov %%rsp, %%rbp; sub $40, %%rsp; and $-16, %%rsp; mov %%rsp, (%%rsp);"
            "sub (%%rsp), %%rsp; mov %%rsp, %%rdx; leave; cmp %%rdx, %%rax");
        TRY("push %%rsp; pop %%rsp; mov %%spl, %%dl; sub %%spl, %%dl; xchg %%rsp, %%rbx; xchg %%rsp, %%rbx");
        TRY("call 1f; jmp 2f; 1: push (%%rsp); ret $8; 2: mov $3, %%ecx; 3: inc %%rdx; loop 3b");
        TRY("movq %%rax, %%xmm9; movups (%%r13), %%xmm0; paddw %%xmm9, %%xmm0; movdqu %%xmm0, -3(%%rsi);"
            "pmovmskb %%xmm0, %%edx; movhps (%%rsi), %%xmm9; pextrw $5, %%xmm9, %%ecx");
        __asm__ volatile("add %1, %%fs:own@tpoff; mov %%fs:own@tpoff, %0"
                         : "=r"(digest)
                         : "r"(digest)
                         : "memory");
    }
    show("integers");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): asm takes only a bare string */
#define REPEAT(code, to, from, count)                                                                        \
    do {                                                                                                     \
        uint8_t *d = (to), *s = (from);                                                                      \
        uint64_t c = (count);                                                                                \
        __asm__ volatile(code : "+D"(d), "+S"(s), "+c"(c) : "a"(digest) : "memory", "cc");                   \
        take((uint64_t)(d - (to)) << 32 ^ (uint64_t)(s - (from)) << 16 ^ c);                                 \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

static void strings(void)
{
    uint8_t *edge = pages + PAGE - 43;
    REPEAT("rep stosq", edge, edge, 9);
    REPEAT("rep stosw", edge + 50, edge, 21);
    REPEAT("rep movsb", edge + 3, edge, 60);
    REPEAT("rep movsl", edge + 22, edge + 20, 12);
    REPEAT("rep movsq", edge, edge + 5, 11);
    REPEAT("rep movsb", edge, edge, 50);
    REPEAT("rep movsb", pages + 3 * PAGE, pages, 0);
    REPEAT("std; rep movsw; cld", edge + 60, edge + 57, 14);
    REPEAT("repe cmpsb", edge, edge + 8, 30);
    take_bytes(edge - 10, 140);
    show("strings");
}

__attribute__((target("avx2,fma"))) static void avx(void)
{
    __m256i sum = _mm256_set1_epi64x((long long)digest);
    for (int i = 0; i < 20; i++) {
        sum = _mm256_add_epi16(_mm256_permute4x64_epi64(sum, 0x39),
                               _mm256_loadu_si256((void *)(pages + PAGE - 40 + i)));
        sum = _mm256_xor_si256(
            sum, _mm256_i32gather_epi32((void *)(pages + PAGE - 32), _mm256_srli_epi32(sum, 26), 1));
        _mm256_storeu_si256((void *)(pages + PAGE - 2 * i), sum);
    }
}

__attribute__((target("avx512f,avx512bw"))) static void avx512(void)
{
    uint8_t *edge = pages + PAGE - 64;
    for (int i = 0; i < 8; i++) {
        __m512i sum = _mm512_add_epi32(_mm512_loadu_si512(edge + i), _mm512_loadu_si512(edge + 64));
        _mm512_mask_storeu_epi8(edge + 9 * i, digest >> i, sum);
        /* The part that is masked off lies where nothing can be written. */
        _mm512_mask_storeu_epi8(pages + 2 * PAGE - 8, 0xff, sum);
        take(_mm512_cmplt_epi8_mask(sum, _mm512_loadu_si512(pages + 2 * PAGE - 40)));
    }
}

static void vectors(void)
{
    if (__builtin_cpu_supports("avx2"))
        avx();
    if (__builtin_cpu_supports("avx512bw"))
        avx512();
    take_bytes(pages + PAGE - 64, 140);
    volatile double third = 1, three = 3;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    printf("%a %d ", third / three, fetestexcept(FE_ALL_EXCEPT));
    fesetround(FE_TONEAREST);
    printf("%a %La\n", sin(third / three), sqrtl(three));
    show("vectors");
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    take((uint64_t)signal << 8 | (uint8_t)info->si_code);
    take((uint64_t)registers[REG_RIP] ^ (uint64_t)registers[REG_RCX] << 32);
    siglongjmp(recovery, 1);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): asm takes only a bare string */
#define FAULT(code, place)                                                                                   \
    do {                                                                                                     \
        uint64_t c = 300, a = 0, d = 0;                                                                      \
        uint8_t *to = (place);                                                                               \
        if (!sigsetjmp(recovery, 1)) {                                                                       \
            __asm__ volatile(code : "+D"(to), "+c"(c), "+a"(a), "+d"(d) : : "xmm0", "memory", "cc");         \
            puts("no fault: " code);                                                                         \
        }                                                                                                    \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

static void faults(void)
{
    static const int signals[] = {SIGSEGV, SIGFPE, SIGILL};
    for (int i = 0; i < 3; i++)
        sigaction(signals[i], &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    FAULT("inc %%ecx; div %%rax", pages);
    FAULT("inc %%ecx; movaps (%%rdi), %%xmm0", pages + 8);
    FAULT("add (%%rdi), %%ecx; mov %%ecx, (%%rdi)", pages + 2 * PAGE);
    FAULT("inc %%ecx; mov %%rcx, (%%rdi)", pages + 2 * PAGE - 3);
    FAULT("inc %%ecx; mov (%%rdi), %%rcx", pages + 3 * PAGE - 3);
    FAULT("inc %%ecx; rep stosq", pages + 2 * PAGE - 20);
    FAULT("inc %%ecx; .byte 0xf0; inc %%ecx", pages);
    take_bytes(pages + 2 * PAGE - 24, 32);
    show("faults");
}

/* One file through two mappings, and one counter in two processes. */
static void sharing(void)
{
    int file = memfd_create("shared", 0);
    take((uint64_t)ftruncate(file, PAGE));
    volatile int *shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    volatile int *view = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    for (int i = 0; i < 5; i++) {
        *shared = *view + 3;
        REPEAT("rep stosb", (uint8_t *)shared + 64, pages, 9);
        take((uint64_t)view[16]);
    }
    pid_t child = fork();
    for (int i = 0; i < 200; i++)
        __atomic_fetch_add(shared, 1, __ATOMIC_SEQ_CST);
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    take((uint64_t)*view);
    show("sharing");
}

int main(int argc, char **argv)
{
    pages = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 2 * PAGE, PAGE, PROT_READ);
    mprotect(pages + 3 * PAGE, PAGE, PROT_NONE);
    take(own);
    integers();
    strings();
    vectors();
    faults();
    if (argc > 1 && strcmp(argv[1], "sharing") == 0)
        sharing();
    return 0;
}
