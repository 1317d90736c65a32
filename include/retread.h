/*
 * libretread gives the instructions, branches and samples of a Linux perf.data recording as data. Open a
 * session, put a query to it, and read items from the cursor. Link with `pkg-config --cflags --libs retread`.
 *
 * A session may be used by any number of threads, and a cursor by one at a time. The library never forks,
 * takes no signal and writes to no stream. Strings last until the session is closed, unless a function says
 * otherwise. They hold whatever bytes were recorded, which need not be UTF-8 or safe for a terminal.
 *
 * Later versions may add members at the end of any structure that has a size. Zero such a structure and set
 * its size with sizeof; zero is always the default.
 */
#ifndef RETREAD_H
#define RETREAD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct retread_session retread_session;
typedef struct retread_cursor retread_cursor;

/* Errors */

enum retread_error_kind {
    RETREAD_ERROR_USAGE = 1,      /* an argument is wrong, or does not suit the recording */
    RETREAD_ERROR_SYSTEM = 2,     /* a file or another resource cannot be had */
    RETREAD_ERROR_DAMAGED = 3,    /* the input is not what its format says */
    RETREAD_ERROR_UNSUPPORTED = 4 /* it is past a limit, or of a kind that this version does not read */
};

/* A function that can fail returns one of these, or NULL for success. */
typedef struct retread_error {
    int kind;
    const char *cause;
    const char *remedy; /* or NULL */
} retread_error;

/* Frees ERROR with its strings. It may be NULL. */
void retread_error_free(retread_error *error);

/*
 * Running out of memory ends the process with abort(). HANDLER is called first, on any thread, and may end it
 * in its own way. Set it before opening a session.
 */
void retread_on_out_of_memory(void (*handler)(void));

/* Sessions */

enum retread_open_flag {
    RETREAD_OPEN_FORCE = 1,       /* read a file that belongs to another user */
    RETREAD_OPEN_NO_DEMANGLE = 2, /* keep the names that the linker has */
    RETREAD_OPEN_TIMELESS = 4,    /* ignore the trace's time stamps, as --itrace=Z does */
    RETREAD_OPEN_TRACE_TIME = 8,  /* a CoreSight trace's time stamps are the kernel's, as with --itrace=T */
    RETREAD_OPEN_IN_PLACE = 16    /* take no copy of the file, which must then not be cut */
};

/* The strings are copied, and mean what the program's options of the same names do. */
typedef struct retread_options {
    size_t size;
    uint64_t flags;
    const char *symfs, *vmlinux, *kallsyms, *buildid_dir;
} retread_options;

/*
 * Opens anything that `retread script -i` takes, and reads its records once. A pipe is read to its end.
 * OPTIONS may be NULL. The session keeps a copy, in memory or beyond 64 MiB in $TMPDIR, so the file may
 * change afterwards. With RETREAD_OPEN_IN_PLACE it is mapped instead: reading fails once it is cut or
 * overwritten, and a cut at a moment when a cursor or its threads are at work can raise SIGBUS.
 */
retread_error *retread_open(const char *path, const retread_options *options, retread_session **session);

/* Closes SESSION, which may be NULL, after all its cursors. This also removes an unpacked bundle's files. */
void retread_close(retread_session *session);

/* The cause of the INDEXth warning so far, counting from 0, or NULL. Sets *REMEDY, which may then be NULL. */
const char *retread_warning(retread_session *session, size_t index, const char **remedy);

/* A part of a recording. It holds no pointers, so another process with the same version of the library can
 * use it. */
typedef struct retread_slice {
    uint64_t opaque[2];
} retread_slice;

/*
 * Stores up to MOST slices of about equal size, without decoding the trace, and returns how many. Each item
 * of the recording is in exactly one of them.
 */
size_t retread_split(const retread_session *session, retread_slice *slices, size_t most);

/* Queries */

/* The kinds of item. A query combines them. */
enum retread_kind {
    RETREAD_INSTRUCTION = 1, /* one that the trace shows to have run */
    RETREAD_BRANCH = 2, /* a taken branch, after its instruction; an interrupt; a start or end of tracing */
    RETREAD_SAMPLE = 4,
    RETREAD_GAP = 8 /* the trace could not be followed here */
};

enum retread_query_flag {
    /* Keeps each thread's call stack. A seek or a slice then has to decode all that comes before it. */
    RETREAD_QUERY_STACKS = 1,
    RETREAD_QUERY_INTEL_SYNTAX = 2
};

/* The strings are filters, written as for the options --time, --cpu, --pid, --tid and --comms. */
typedef struct retread_query {
    size_t size;
    uint64_t kinds; /* zero is all */
    uint64_t flags;
    uint64_t threads; /* how many may decode; zero is one for each core */
    const char *time, *cpus, *pids, *tids, *comms;
    retread_slice slice; /* zero is the whole */
} retread_query;

/* Opens a cursor before the first item. It decodes nothing yet. QUERY may be NULL. */
retread_error *retread_cursor_open(retread_session *session, const retread_query *query,
                                   retread_cursor **cursor);

/* CURSOR may be NULL. */
void retread_cursor_close(retread_cursor *cursor);

/* Items */

/* The values are those of perf's dlfilter interface, whose other bits may be set too. */
enum retread_branch_flag {
    RETREAD_CALL = 2,
    RETREAD_RETURN = 4,
    RETREAD_CONDITIONAL = 8,
    RETREAD_SYSCALL = 16,
    RETREAD_ASYNC = 32,
    RETREAD_INTERRUPT = 64,
    RETREAD_TRACE_BEGIN = 256,
    RETREAD_TRACE_END = 512
};

/* What does not apply or is not known is zero, or -1 for pid, tid and cpu. */
typedef struct retread_item {
    uint32_t kind;
    uint32_t flags; /* of a branch */
    uint64_t time;  /* in nanoseconds */
    uint64_t address;
    uint64_t target; /* of a branch; a sample's data address */
    uint64_t period; /* of a sample */
    int32_t pid, tid, cpu;
    uint32_t depth;      /* with RETREAD_QUERY_STACKS: how many callers an instruction or a branch has */
    const char *comm;    /* the thread's name */
    const char *name;    /* a sample's event, or the cause of a gap */
    const uint8_t *code; /* the bytes of an instruction or of a branch's; they last as strings do */
    uint32_t code_size;
    uint32_t error; /* perf's code for the kind of gap */
    uint64_t opaque[3];
} retread_item;

/*
 * Stores the next items, up to CAPACITY, and sets *COUNT, which is less only at the end. ITEM_SIZE is
 * sizeof(retread_item). Items come in order of time; those of CPUs that have the same time, CPU by CPU. If
 * the recording is damaged, all that is whole comes first, and then the error once, with a count of zero.
 */
retread_error *retread_read(retread_cursor *cursor, retread_item *items, size_t item_size, size_t capacity,
                            size_t *count);

/* The place of an item. Like a slice, it can be stored or sent, and used with any cursor whose query has the
 * item. */
typedef struct retread_position {
    uint64_t opaque[4];
} retread_position;

/* Sets *POSITION to that of the next item to be read, and returns 1; or returns 0 at the end. */
int retread_tell(retread_cursor *cursor, retread_position *position);

/*
 * Makes the item at POSITION the next. It passes over the records before it, and decodes the trace up to
 * there from the last place that a cursor of the session has reached. After a failure the cursor is at the
 * end.
 */
retread_error *retread_seek(retread_cursor *cursor, const retread_position *position);

/* More about an item */

enum retread_resolve_flag {
    RETREAD_RESOLVE_SOURCE = 1 /* find the source line too, which may have to load debug data */
};

/* What is not known is NULL or zero. */
typedef struct retread_place {
    size_t size;
    const char *file; /* the program or library */
    uint64_t file_offset;
    const char *function; /* like "gzip+0x4290" if the program is stripped */
    uint64_t function_offset;
    const char *source;
    uint64_t line;
} retread_place;

/*
 * Fills in PLACE for any ADDRESS, as ITEM's thread had its memory then. For this function and those below,
 * ITEM must be one of those that CURSOR has read last, or a copy.
 */
void retread_resolve(retread_cursor *cursor, const retread_item *item, uint64_t address, uint64_t flags,
                     retread_place *place);

/*
 * Stores up to CAPACITY addresses of ITEM's call stack, from its own outward, as `retread script` prints
 * them. Returns how many there are in all. Samples have their recorded call chains.
 */
size_t retread_stack(retread_cursor *cursor, const retread_item *item, uint64_t *addresses, size_t capacity);

/* The text of the instruction at ITEM's address, until the next call; or NULL if its code is not there. */
const char *retread_disassemble(retread_cursor *cursor, const retread_item *item);

enum retread_field_kind {
    RETREAD_FIELD_UNSIGNED = 1,
    RETREAD_FIELD_SIGNED = 2, /* cast the number to int64_t */
    RETREAD_FIELD_STRING = 3, /* no zero ends its bytes */
    RETREAD_FIELD_BYTES = 4
};

/* The name lasts as long as the cursor, and the bytes until it reads again. */
typedef struct retread_field {
    size_t size;
    const char *name;
    uint64_t kind;
    uint64_t number;
    const uint8_t *bytes;
    size_t byte_count;
} retread_field;

/* Fills in FIELD with the INDEXth of a tracepoint's sample, and returns 1; or returns 0 if there is none. */
int retread_tracepoint_field(retread_cursor *cursor, const retread_item *item, size_t index,
                             retread_field *field);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
