/* What /proc says about a traced thread. */
#pragma once

#include "base/procfs.h"
#include "base/vec.h"
#include "perfdata/writer.h"

enum {
    PROC_NAME_SIZE = 16
};

typedef VEC(int32_t) thread_ids;

/* The threads of a process; none if it is not there. With a PID of 0, all processes. */
thread_ids running_threads(int32_t pid);

/* Executable mappings in address order, which own their paths. */
struct code_maps {
    VEC(struct writer_mapping) list;
};

struct address_span {
    uint64_t start, end;
};

struct address_set {
    VEC(struct address_span) spans;
};

/* The span that holds ADDRESS, or NULL. */
const struct address_span *address_set_find(const struct address_set *set, uint64_t address);

struct process_maps {
    struct code_maps code;
    struct address_set all, shared;
    bool may_have_userfaults; /* reading a page could wait for a thread that is stopped */
    struct address_set keyed; /* pages with a protection key, which only system calls show */
};

/* Replaces `code`, `all` and `shared` with what FD, a /proc/PID/maps, says now. */
void process_maps_read(struct process_maps *maps, int fd);
void process_maps_free(struct process_maps *maps);

/* The result is empty if the thread is gone. */
struct code_maps proc_code_maps(int32_t tid);
struct code_maps code_maps_copy(const struct code_maps *maps);
void code_maps_free(struct code_maps *maps);

/* The first mapping that overlaps the SIZE bytes at START, or NULL. */
const struct writer_mapping *code_maps_find(const struct code_maps *maps, uint64_t start, uint64_t size);

/* True if MAPS has MAPPING's file at the same place, whatever its size and protection. */
bool code_maps_cover(const struct code_maps *maps, const struct writer_mapping *mapping);

void proc_thread_name(int32_t tid, char name[PROC_NAME_SIZE]);

/* The number that /proc/TID/status has after KEY, such as "Tgid:"; or 0. */
uint64_t proc_status_number(int32_t tid, const char *key, int base);

/* True if SIGNAL is in the set after KEY, such as "SigPnd:" for those that wait for this very thread. */
bool proc_lists_signal(int32_t tid, const char *key, int signal);

/* True if SIGNAL would do nothing to the thread. */
bool proc_ignores_signal(int32_t tid, int signal);

/* Below, at or above 0 as the thread has fewer seccomp filters than the tracer, as many, or more. */
int proc_compare_filters(int32_t tid);

/* True if the thread waits in the kernel. */
bool proc_is_asleep(int32_t tid);

/* True if timer_create() has given the process a timer on a clock of CPU time. */
bool proc_has_cpu_timer(int32_t tid);

/* A process that has the very address space of TID and that this one does not trace, or 0. */
int32_t proc_untraced_sharer(int32_t tid);

/* The link that stands for the thread's descriptor FD. */
struct proc_path proc_descriptor_path(int32_t tid, int fd);

/* A duplicate of the thread's descriptor FD, or -1. */
int proc_borrow_file(int32_t tid, int fd);

/* Opens a file of the thread, such as "mem". Returns -1 and sets errno if it cannot. */
int proc_open(int32_t tid, const char *name, int flags);

/* Opens the file of MAPPING, which may be in the thread's container. Negative if it has none any more. */
int proc_open_mapped_file(int32_t tid, const struct writer_mapping *mapping);

/* Opens the file of a private MAPPING that has been deleted or replaced. Negative for any other. */
int proc_open_lost_file(int32_t tid, const struct writer_mapping *mapping);

/* Read and write memory with the program's own rights. The first returns how much it got. */
size_t proc_read(int32_t tid, uint64_t address, void *bytes, size_t size);
bool proc_write(int32_t tid, uint64_t address, const void *bytes, size_t size);
