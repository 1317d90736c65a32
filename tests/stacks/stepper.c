/*
 * Single-steps an x86-64 program, and keeps a shadow stack for each of its threads by the stack pointer
 * alone.
 *
 * usage: stepper LOG PROGRAM [ARGUMENTS]
 *
 * The lines of LOG, in hexadecimal:
 *   i TID IP KIND NEXT FRAME  an instruction ran, under that innermost frame, and the thread went on at NEXT
 *   f FRAME OUTER ADDRESS     a new frame, which returns to ADDRESS
 *   m TID LINE                a line of the thread's maps
 *   p TID CHILD, t TID CHILD  it has made a process or a thread
 *   e TID, x TID              it has called exec, or ended
 */
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

typedef unsigned long word;

struct frame {
    word outer, stack_pointer;
};

struct thread {
    pid_t tid;
    bool announced, started, enters_handler;
    char kind;
    word frame;
    word ip, stack_pointer; /* of the instruction that is about to run; the ip is 0 if it has been logged */
};

static struct frame frames[1 << 22];
static word frame_count;
static struct thread threads[4096];
static size_t thread_count;
static FILE *output;

static struct thread *thread_of(pid_t tid)
{
    for (size_t i = thread_count; i-- > 0;)
        if (threads[i].tid == tid)
            return &threads[i];
    threads[thread_count].tid = tid;
    return &threads[thread_count++];
}

static word peek(const struct thread *thread, word address)
{
    return (word)ptrace(PTRACE_PEEKDATA, thread->tid, address, 0);
}

/* c: call, C: indirect call, r: return, j: jump, J: indirect jump, b: conditional, s: system call, o: other.
 */
static char classify(word code)
{
    static const unsigned char prefixes[] = {0x2e, 0x3e, 0x64, 0x66, 0x67, 0xf2, 0xf3};
    while (memchr(prefixes, (int)(code & 0xff), sizeof(prefixes)) || (code & 0xf0) == 0x40)
        code >>= 8;
    word first = code & 0xff, second = code >> 8 & 0xff;
    if (first == 0xe8 || first == 0xc3 || first == 0xc2)
        return first == 0xe8 ? 'c' : 'r';
    if (first == 0xe9 || first == 0xeb)
        return 'j';
    if (first == 0xff && ((second & 0x38) == 0x10 || (second & 0x38) == 0x20))
        return (second & 0x38) == 0x10 ? 'C' : 'J';
    if ((first & 0xf0) == 0x70 || (first & 0xfc) == 0xe0)
        return 'b';
    if (first == 0x0f && (second & 0xf0) == 0x80)
        return 'B';
    return first == 0x0f && second == 0x05 ? 's' : 'o';
}

static void push(struct thread *thread, word address, word stack_pointer)
{
    frames[++frame_count] = (struct frame){thread->frame, stack_pointer};
    fprintf(output, "f %lx %lx %lx\n", frame_count, thread->frame, address);
    thread->frame = frame_count;
}

static void log_instruction(struct thread *thread, word next)
{
    if (thread->ip)
        fprintf(output, "i %x %lx %c %lx %lx\n", thread->tid, thread->ip, thread->kind, next, thread->frame);
    thread->ip = 0;
}

static FILE *open_proc(const struct thread *thread, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", thread->tid, name);
    FILE *file = fopen(path, "r");
    if (!file)
        abort();
    return file;
}

static void log_maps(const struct thread *thread)
{
    FILE *maps = open_proc(thread, "maps");
    for (char line[4096]; fgets(line, sizeof(line), maps);)
        if (strstr(line, " r-xp ") && strchr(line, '/'))
            fprintf(output, "m %x %s", thread->tid, line);
    fclose(maps);
}

static bool catches(const struct thread *thread, int number)
{
    FILE *status = open_proc(thread, "status");
    word caught = 0;
    for (char line[4096]; fgets(line, sizeof(line), status);)
        if (strncmp(line, "SigCgt:", 7) == 0)
            caught = strtoul(line + 7, NULL, 16);
    fclose(status);
    return caught >> (number - 1) & 1;
}

static void take_stop(struct thread *thread)
{
    struct user_regs_struct now;
    ptrace(PTRACE_GETREGS, thread->tid, 0, &now);
    if (thread->enters_handler) {
        push(thread, thread->ip, thread->stack_pointer - 1);
    } else if (thread->ip && thread->ip != now.rip) {
        bool returns_from_signal = thread->kind == 's' && now.rip != thread->ip + 2;
        log_instruction(thread, now.rip);
        if (strchr("cC", thread->kind) && peek(thread, now.rsp) != now.rip)
            push(thread, peek(thread, now.rsp), now.rsp);
        while ((strchr("rJ", thread->kind) || returns_from_signal) && thread->frame &&
               frames[thread->frame].stack_pointer < now.rsp)
            thread->frame = frames[thread->frame].outer;
        if (thread->kind == 's' && now.orig_rax == SYS_mmap)
            log_maps(thread);
    }
    thread->enters_handler = false;
    thread->ip = now.rip;
    thread->stack_pointer = now.rsp;
    thread->kind = classify(peek(thread, now.rip));
}

static void take_event(struct thread *thread, int event)
{
    log_instruction(thread, 0);
    if (event == PTRACE_EVENT_EXEC) {
        thread->frame = 0;
        fprintf(output, "e %x\n", thread->tid);
        log_maps(thread);
        return;
    }
    word tid;
    ptrace(PTRACE_GETEVENTMSG, thread->tid, 0, &tid);
    struct thread *child = thread_of((pid_t)tid);
    child->frame = event == PTRACE_EVENT_CLONE ? 0 : thread->frame;
    child->announced = true;
    fprintf(output, "%c %x %lx\n", event == PTRACE_EVENT_CLONE ? 't' : 'p', thread->tid, tid);
    if (child->started)
        ptrace(PTRACE_SINGLESTEP, child->tid, 0, 0);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !(output = fopen(argv[1], "we")))
        return 2;
    /* Waking a process on another processor for each instruction would take most of the time. */
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    pid_t first = fork();
    if (!first) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    int status, result = 2;
    waitpid(first, &status, 0);
    ptrace(PTRACE_SETOPTIONS, first, 0,
           PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
               PTRACE_O_EXITKILL);
    struct thread *thread = thread_of(first);
    thread->announced = thread->started = true;
    take_event(thread, PTRACE_EVENT_EXEC);
    take_stop(thread);
    ptrace(PTRACE_SINGLESTEP, first, 0, 0);

    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        thread = thread_of(tid);
        if (!WIFSTOPPED(status)) {
            log_instruction(thread, 0);
            fprintf(output, "x %x\n", tid);
            result = tid == first ? status != 0 : result;
            continue;
        }
        int number = thread->started && WSTOPSIG(status) != SIGTRAP ? WSTOPSIG(status) : 0;
        thread->started = true;
        if (status >> 16)
            take_event(thread, status >> 16);
        else
            take_stop(thread);
        thread->enters_handler = number && catches(thread, number);
        if (thread->announced)
            ptrace(PTRACE_SINGLESTEP, tid, 0, (long)number);
    }
    return fclose(output) ? 2 : result;
}
