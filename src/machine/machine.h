/* The threads and address maps of the recorded machine, as they were after any record. */
#pragma once

#include "image/image.h"
#include "perfdata/sample.h"

/*
 * A range of addresses with one image behind it. Immutable: if its range or its code changes, a new
 * mapping takes its place, so anything derived from one may be cached by its pointer. Equal mappings in
 * different processes are one object.
 */
struct mapping {
    uint64_t start, end;
    uint64_t offset; /* the position of start in the image */
    struct image *image;
    bool kernel;
};

static inline uint64_t mapping_position(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}

static inline uint64_t mapping_address(const struct mapping *mapping, uint64_t position)
{
    return position - mapping->offset + mapping->start;
}

/* An immutable set of mappings. NULL is the empty one. */
struct space;

/* A thread at one moment. Immutable and interned: equal tasks are one object, alive as long as the machine.
 */
struct task {
    int32_t pid, tid;
    const char *comm; /* ":TID" if it is not known */
    const struct space *user, *kernel;
};

struct machine;

struct machine *machine_create(struct recording *recording, struct image_store *images,
                               struct warnings *warnings);
void machine_destroy(struct machine *machine);

/* Takes in the next record; those that change no thread or map are ignored. Not thread-safe. */
void machine_apply(struct machine *machine, const struct record *record);

/*
 * The thread as it was once the record with this ORDINAL had been applied; never NULL. PID may be -1 if it
 * is not known. Thread-safe, but not at the same time as machine_apply().
 */
const struct task *machine_task(struct machine *machine, int32_t pid, int32_t tid, uint64_t ordinal);

/*
 * Like machine_task(), but also with the JIT code that was loaded after that record and by TIME. Lowers
 * *UNTIL to the time of the next such load.
 */
const struct task *machine_task_at(struct machine *machine, int32_t pid, int32_t tid, uint64_t ordinal,
                                   uint64_t time, uint64_t *until);

/* Takes in the JIT code that was loaded after the last record. Call it before decoding a trace. */
void machine_finish(struct machine *machine);

/* Where a user keeps a task and one of its mappings. */
struct kept_place {
    const struct task **task;
    const struct mapping **mapping;
};

/*
 * For a stream that never ends: forgets all that was before the latest record, and the threads that had ended
 * by the last call. That ends the life of all tasks and mappings, but the COUNT KEPT ones are given copies.
 */
void machine_forget(struct machine *machine, const struct kept_place *kept, size_t count);

/* True if ADDRESS belongs to the kernel, judged by the address alone. */
bool machine_is_kernel_address(const struct machine *machine, uint64_t address);

/*
 * True if no record has changed the kernel's code from START up to END since the machine began to run. Only
 * after machine_finish().
 */
bool machine_kernel_is_stable(const struct machine *machine, uint64_t start, uint64_t end);

/* Everything below is thread-safe at all times. */

const struct mapping *space_find(const struct space *space, uint64_t address);

/* The mapping for ADDRESS in the privilege level CPUMODE (PERF_RECORD_MISC_*), or NULL. */
const struct mapping *task_mapping(const struct task *task, uint8_t cpumode, uint64_t address);

/* The privilege level of an address that comes without one. */
static inline uint8_t machine_cpumode(const struct machine *machine, uint64_t address)
{
    return machine_is_kernel_address(machine, address) ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* The mapping for such an address, or NULL. */
static inline const struct mapping *machine_mapping(const struct machine *machine, const struct task *task,
                                                    uint64_t address)
{
    return task_mapping(task, machine_cpumode(machine, address), address);
}

/* The symbol that holds ADDRESS and the distance from its start, or NULL. */
const struct symbol *mapping_symbol(const struct mapping *mapping, uint64_t address, uint64_t *offset);

/* The same, but also the nameless functions of stripped programs: see image_function_at(). */
const struct symbol *mapping_function(const struct mapping *mapping, uint64_t address, uint64_t *offset);

/* The name that perf prints in the dso field. */
const char *mapping_name(const struct mapping *mapping);

/* The number that perf prints in the dsoff field. */
uint64_t mapping_dso_offset(const struct mapping *mapping, uint64_t address);

/*
 * Copies up to SIZE bytes of code and returns how many. If there are none, the cause is in the warnings. An
 * x86 instruction may run on past the end of the mapping.
 */
size_t mapping_read(const struct mapping *mapping, uint64_t address, uint8_t *buffer, size_t size);

/* The instruction set of the code at ADDRESS, from its ELF file or else from the recording. */
enum isa mapping_isa(const struct mapping *mapping, uint64_t address);
