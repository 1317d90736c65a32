/*
 * The code of one traced address space: its decoded instructions, and the breakpoints that let a thread run
 * at full speed from one branch to the next.
 */
#pragma once

#include "arch/insn.h"
#include "base/arena.h"
#include "base/hashmap.h"
#include "capture/proc.h"

/* One instruction in the program's memory. */
struct code_site {
    uint64_t address;
    struct insn insn;               /* of length 0 if there is no valid one */
    uint8_t bytes[INSN_MAX_LENGTH]; /* without any breakpoint */
    bool stable;                    /* its mapping is private and read-only, so it is cached */
    bool system_call;               /* ptrace stops here without a breakpoint */
    bool pushes_flags, pops_flags;
    bool needs_stop; /* what follows it cannot be known in advance */
    bool breakpoint; /* its first byte is int3 */
    bool armed;      /* `next` leads, with no loop, to a breakpoint or a system call */
    struct code_site *next;
};

struct tracee_memory {
    unsigned users; /* threads */
    int fd;         /* /proc/PID/mem */
    bool patching;  /* breakpoints are in use */
    struct code_maps maps;
    struct hashmap sites;      /* by address */
    struct arena arena;        /* holds the sites */
    struct code_site unstable; /* the last one that could not be cached */
};

/* Opens the address space of TID, with no maps yet. */
MUST_USE struct error *tracee_memory_create(int32_t tid, bool patching, struct tracee_memory **memory);

/* Opens that of CHILD, which has just been copied from PARENT, and takes the copied breakpoints out. */
MUST_USE struct error *tracee_memory_fork(const struct tracee_memory *parent, int32_t child,
                                          struct tracee_memory **memory);

void tracee_memory_release(struct tracee_memory *memory);

/* The instruction at ADDRESS. It lasts until tracee_memory_forget(), or if it is not stable until the next
 * call. */
struct code_site *tracee_memory_site(struct tracee_memory *memory, uint64_t address);

/* The cached instruction at ADDRESS, or NULL. */
struct code_site *tracee_memory_known_site(const struct tracee_memory *memory, uint64_t address);

/* Makes sure that a thread let go at SITE stops again on the path that `next` gives. False if it cannot. */
bool tracee_memory_arm(struct tracee_memory *memory, struct code_site *site);

/* Takes SITE's breakpoint out of memory so that it can be stepped, or puts it back. */
void tracee_memory_lift_breakpoint(struct tracee_memory *memory, const struct code_site *site, bool lifted);

/* Removes all breakpoints and cached instructions, before the code changes. */
void tracee_memory_forget(struct tracee_memory *memory);
