/* One traced address space: its maps, its decoded instructions and its breakpoints. Only for x86-64 hosts. */
#pragma once

#include "arch/insn.h"
#include "capture/cpu_time.h"
#include "capture/emulate.h"
#include "perfdata/capture_note.h"

/* One instruction in the program's memory. */
struct code_site {
    uint64_t address;
    struct insn insn;                      /* of length 0 if there is no valid one */
    const struct x86_operation *operation; /* has its bytes, without any breakpoint */
    bool stable;      /* its mapping is a file's, private and read-only, so it is read only once */
    bool system_call; /* ptrace stops here without a step */
    bool pushes_flags, pops_flags;
    struct code_site *next; /* the one that followed it last, or NULL */
};

struct breakpoint {
    uint8_t original;
    bool is_planted;
    bool is_start; /* else it only tells that libraries have changed */
    bool is_entry; /* of a function */
};

/* The latest signal that a thread was given, which may turn out to be fatal. */
struct given_signal {
    int32_t tid;
    struct fatal_signal signal;
    struct insn insn; /* that faulted; else of length 0 */
};

struct tracee_memory {
    unsigned users;         /* threads */
    unsigned followed;      /* of those, the ones that do not run freely */
    unsigned unseen;        /* the ones that have not stopped since they were seized */
    int memory_fd, maps_fd; /* kept open, or -1 */
    struct process_maps maps;
    bool maps_are_stale; /* or the recording may not have them yet */
    bool has_new_code;   /* that may lack breakpoints */
    bool has_unseen_calls;
    struct cpu_time_need cpu_time;

    struct hashmap sites;       /* by address */
    struct arena arena;         /* holds the sites */
    struct hashmap breakpoints; /* by address */

    int32_t told_pid;           /* the process whose maps the recording has, or 0 */
    struct code_maps told_maps; /* those maps */
    struct hashmap told_pages;  /* what a reader takes for the code in each page, by address */
    struct given_signal latest_signal;
};

/* Opens the address space of TID. Returns NULL and sets errno if it cannot. */
struct tracee_memory *tracee_memory_create(int32_t tid);

/* Says that MEMORY is a copy of PARENT, with its breakpoints. */
void tracee_memory_inherit(struct tracee_memory *memory, const struct tracee_memory *parent);
void tracee_memory_release(struct tracee_memory *memory);

/* Says that system calls go unseen, so that they may have done anything. */
void tracee_memory_miss_calls(struct tracee_memory *memory);

/* In what follows TID is any of its threads. */

/* Opens the files now that could not be opened once the process is undumpable. */
void tracee_memory_keep_open(struct tracee_memory *memory, int32_t tid);

void tracee_memory_read_maps(struct tracee_memory *memory, int32_t tid);

/* Reads whatever the protection, and without breakpoints. Returns how much. */
size_t tracee_memory_read(const struct tracee_memory *memory, int32_t tid, uint64_t address, void *bytes,
                          size_t size);

/* Makes SITE the instruction that is at its address now, for EMULATOR's thread. */
void tracee_memory_decode(const struct tracee_memory *memory, struct emulator *emulator,
                          struct code_site *site);

/* The site for ADDRESS, which may yet have to be decoded. It lasts until tracee_memory_forget(). */
struct code_site *tracee_memory_site(struct tracee_memory *memory, uint64_t address);

/* Drops all sites, as the code may change. */
void tracee_memory_forget(struct tracee_memory *memory);

/* Plants a breakpoint at ADDRESS unless it is there. NULL if that fails. */
struct breakpoint *tracee_memory_plant(struct tracee_memory *memory, int32_t tid, uint64_t address);

/* Takes any breakpoint at ADDRESS out of memory so that the instruction can be stepped, or puts it back. */
void tracee_memory_lift(const struct tracee_memory *memory, int32_t tid, uint64_t address, bool lifted);

/* Takes all breakpoints out for good. They stay known, as a thread may have met one just before. */
void tracee_memory_unplant(struct tracee_memory *memory, int32_t tid);
