/* What the files of machine/ share. Everything that changes is kept as a history, by the ordinal of the
 * record. */
#pragma once

#include "base/vec.h"
#include "image/jitdump.h"
#include "machine/space.h"
#include "perfdata/records.h"

#include <pthread.h>

/* Both kinds of version start with the ordinal from which they hold. */
struct space_version {
    uint64_t ordinal;
    const struct space *space;
    uint64_t jit_time; /* of the load of JIT code that made it, before that record; else UINT64_MAX */
};

struct process {
    VEC(struct space_version) versions;
    struct image *jit_file; /* the jitdump file that it, or its parent, has mapped; or NULL */

    /* These start afresh with each program. */
    const struct space *code_areas; /* where it may generate code, without the functions of jitdump files */
    bool has_jit_code;              /* some such functions are mapped */
    struct image *program;          /* the first file with code, which is never unloaded */
    struct mapping displaced;       /* the last mapping of a file in whose place it has put data */
};

struct thread_version {
    uint64_t ordinal;
    int32_t pid;
    bool exited;
    const char *comm; /* NULL if it is not known */
    struct process *process;
    _Atomic(const struct task *) task; /* the last one that was asked for */
};

/* All the threads that have had one tid. */
struct thread {
    VEC(struct thread_version) versions;
};

/* The loads of a jitdump file that are yet to happen. */
struct jit_queue {
    struct process *process;
    struct image *file;
    struct jitdump dump;
    size_t next;
};

struct kernel_change {
    uint64_t start, end;
};

struct machine {
    const struct recording *recording;
    struct image_store *images;
    struct warnings *warnings;
    enum isa isa;
    uint64_t ordinal;   /* of the record being applied */
    uint64_t forgotten; /* what that was at the last machine_forget() */

    struct arena arena;
    struct strmap names;    /* every comm, once */
    struct hashmap threads; /* by tid */
    VEC(struct process *) processes;
    struct space_maker spaces;

    struct process kernel;
    struct image *kernel_image;     /* or NULL */
    _Atomic(uint64_t) kernel_start; /* the lowest address that is the kernel's */
    bool is_running;                /* the records that tell how things were at the start are over */
    VEC(struct kernel_change) kernel_changes; /* since then; in the end sorted, and apart from each other */

    VEC(struct jit_queue) jit_queues;
    uint64_t next_jit_time; /* the earliest in the queues */
    struct time_conv_record time_conversion;

    pthread_mutex_t task_lock; /* of the two below */
    struct hashmap tasks;      /* by a hash of their contents, or the next free number */
    struct arena task_arena;
};

/* machine.c */

/* Frees the threads, maps and tasks. */
void machine_free_history(struct machine *machine);

/* threads.c */

/* The machine's one copy of NAME. */
const char *machine_name(struct machine *machine, const char *name);

/* The current version of a thread, which is made if it is new. Valid until the next change to a thread. */
struct thread_version *thread_now(struct machine *machine, int32_t pid, int32_t tid);

/* The process that has this PID now, or NULL. */
struct process *process_find(const struct machine *machine, int32_t pid);

void thread_set_comm(struct machine *machine, int32_t pid, int32_t tid, const char *comm);
void thread_fork(struct machine *machine, const struct task_record *fork, bool copy_maps);
void thread_exit(struct machine *machine, int32_t tid);
void threads_free(struct machine *machine);

const struct space *process_space(const struct process *process);
void process_set_space(struct machine *machine, struct process *process, const struct space *space);

/* SPACE with MAPPING in place of whatever lay in its range. */
const struct space *machine_space_with(struct machine *machine, const struct space *space,
                                       struct mapping mapping);

/* Maps IMAGE, from position OFFSET, at the LENGTH addresses from START. */
void process_map(struct machine *machine, struct process *process, struct image *image, uint64_t start,
                 uint64_t length, uint64_t offset);

/* kernel.c */

void kernel_note_change(struct machine *machine, uint64_t start, uint64_t end);
void kernel_finish(struct machine *machine);
void kernel_apply_mmap(struct machine *machine, const struct mmap_record *mmap);
void kernel_apply_ksymbol(struct machine *machine, const struct ksymbol_record *ksymbol);
void kernel_apply_text_poke(struct machine *machine, const struct text_poke_record *poke);

/* jit.c */

/* Queues the loads in FILE, a jitdump file that PROCESS has mapped in RECORD. */
void jit_open(struct machine *machine, struct process *process, struct image *file,
              const struct record *record);

/* Maps the code that was loaded by TIME. */
void jit_advance(struct machine *machine, uint64_t time);

/* Maps the code that a capture has saved in RECORD. */
void jit_apply_saved_code(struct machine *machine, const struct record *record,
                          const struct text_poke_record *poke);

/* moved_text.c */

/*
 * If AREA, which is anonymous and executable, is a copy of a file's code, maps the file there and returns
 * true. Names in MAP, the process's perf map, win.
 */
bool moved_text_apply(struct machine *machine, struct process *process, struct mapping area,
                      struct image *map);

/* Tell that PROCESS is about to map anonymous data at AREA, and that it has mapped the code of FILE. */
void moved_text_note_data(struct process *process, struct mapping area);
void moved_text_note_code(struct machine *machine, struct process *process, struct mapping file);

/* generated.c */

/* If MMAP maps memory in which a runtime may put code, takes it in for THREAD and returns true. */
bool generated_apply_mmap(struct machine *machine, const struct thread_version *thread,
                          const struct mmap_record *mmap);

/* Gives CHILD, which has got a copy of PARENT's maps, the generated code among them. */
void generated_fork(struct machine *machine, const struct process *parent,
                    const struct thread_version *child);

/* Tells that PROCESS runs another program. */
void generated_exec(struct process *process);
