#ifdef __x86_64__
#include "capture/host_cpu.h"

#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    CODE_SIZE = 64 << 20,
    SLOT_SIZE = 16,
    OPCODE_RET = 0xc3,
    STATUS_FLAGS = 0x8d5,

    /* Intel SDM, volume 1, section 13.4. */
    XSAVE_MXCSR = 24,
    XSAVE_COMPONENTS = 512,
    COMPONENT_SSE = 1 << 1,
    COMPONENT_AVX = 1 << 2,
    COMPONENTS_AVX512 = 7 << 5,
    MXCSR_MASKS = 0x1f80,
};

static const int fault_signals[] = {SIGSEGV, SIGFPE, SIGILL};

static struct {
    uint8_t *code; /* its first slot only returns */
    size_t used;
    uint32_t components; /* of the vector state; 0 without XSAVE */
    volatile sig_atomic_t faulted;
    struct sigaction former[ARRAY_SIZE(fault_signals)];
} host;

/* Both return the flags. */
uint64_t host_cpu_call(struct user_regs_struct *registers, const void *code, uint64_t flags);
uint64_t host_cpu_call_with_vectors(struct user_regs_struct *registers, const void *code, uint64_t flags,
                                    struct vector_state *vectors, uint32_t components);

/* The offsets are those of struct user_regs_struct. */
#define EACH_REGISTER(move)                                                                                  \
    move(r15, 0) move(r14, 8) move(r13, 16) move(r12, 24) move(rbp, 32) move(rbx, 40) move(r11, 48)          \
        move(r10, 56) move(r9, 64) move(r8, 72) move(rax, 80) move(rcx, 88) move(rdx, 96) move(rsi, 104)
#define LOAD(name, offset) "mov " #offset "(%rdi), %" #name "\n"
#define STORE(name, offset) "mov %" #name ", " #offset "(%rdi)\n"
/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl host_cpu_call; .hidden host_cpu_call; .type host_cpu_call, @function\n"
        "host_cpu_call:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "push %rdi; push %rsi; push %rdx; popf\n"
        EACH_REGISTER(LOAD)
        "mov 112(%rdi), %rdi\n"
        "call *(%rsp)\n"
        "mov %rdi, (%rsp); mov 8(%rsp), %rdi\n"
        EACH_REGISTER(STORE)
        "pushf; pop %rax; popq 112(%rdi); pop %rdi\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
        ".size host_cpu_call, . - host_cpu_call\n"

        ".globl host_cpu_call_with_vectors; .hidden host_cpu_call_with_vectors\n"
        ".type host_cpu_call_with_vectors, @function\n"
        "host_cpu_call_with_vectors:\n"
        "push %rcx; push %r8; push %rdx; stmxcsr 12(%rsp)\n"
        "mov %r8d, %eax; xor %edx, %edx; xrstor64 (%rcx)\n"
        "mov (%rsp), %rdx; call host_cpu_call; mov %rax, (%rsp)\n"
        "mov 16(%rsp), %rcx; mov 8(%rsp), %eax; xor %edx, %edx; xsave64 (%rcx)\n"
        "ldmxcsr 12(%rsp)\n"
        "test $4, %al; jz 1f; vzeroupper\n" /* or the tracer's own SSE code would be slow */
        "1: pop %rax; add $16, %rsp; ret\n"
        ".size host_cpu_call_with_vectors, . - host_cpu_call_with_vectors\n"
        ".popsection");
/* clang-format on */

static void give_back_signals(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(fault_signals); i++)
        sigaction(fault_signals[i], &host.former[i], NULL);
}

/* A fault leaves the registers as they were, so the program can then meet it for itself. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (info->si_code > 0 && (uintptr_t)*ip - (uintptr_t)host.code < CODE_SIZE) {
        *ip = (greg_t)host.code;
        host.faulted = true;
        return;
    }
    give_back_signals();
    if (info->si_code <= 0)
        raise(signal);
}

static uint32_t vector_components(void)
{
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
        return 0;
    __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    return eax & (COMPONENT_SSE | COMPONENT_AVX | COMPONENTS_AVX512);
}

bool host_cpu_open(void)
{
    void *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (code == MAP_FAILED)
        return false;
    host.code = code;
    host.code[0] = OPCODE_RET;
    host.used = SLOT_SIZE;
    host.components = vector_components();
    sigset_t faults;
    sigemptyset(&faults);
    for (size_t i = 0; i < ARRAY_SIZE(fault_signals); i++) {
        sigaction(fault_signals[i], &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
                  &host.former[i]);
        sigaddset(&faults, fault_signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    return true;
}

void host_cpu_close(void)
{
    if (!host.code)
        return;
    give_back_signals();
    munmap(host.code, CODE_SIZE);
    host.code = NULL;
}

const void *host_cpu_install(struct bytes instruction)
{
    if (!host.code || host.used == CODE_SIZE)
        return NULL;
    uint8_t *slot = memcpy(host.code + host.used, instruction.data, instruction.size);
    slot[instruction.size] = OPCODE_RET;
    host.used += SLOT_SIZE;
    return slot;
}

bool host_cpu_takes(const struct vector_state *vectors)
{
    uint32_t mxcsr;
    memcpy(&mxcsr, vectors->bytes + XSAVE_MXCSR, sizeof(mxcsr));
    return host.components && (mxcsr & MXCSR_MASKS) == MXCSR_MASKS;
}

bool host_cpu_run(const void *code, struct user_regs_struct *registers, struct vector_state *vectors)
{
    uint64_t flags = registers->eflags & STATUS_FLAGS;
    if (vectors) {
        flags = host_cpu_call_with_vectors(registers, code, flags, vectors, host.components);
        /* Linux takes MXCSR back only along with the registers. */
        vectors->bytes[XSAVE_COMPONENTS] |= COMPONENT_SSE;
    } else {
        flags = host_cpu_call(registers, code, flags);
    }
    if (UNLIKELY(host.faulted)) {
        host.faulted = false;
        return false;
    }
    registers->eflags = (registers->eflags & ~(uint64_t)STATUS_FLAGS) | (flags & STATUS_FLAGS);
    return true;
}
#endif
