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
    RETREAD_OPEN_IN_PLACE = 16,   /* take no copy of the file, which must then not be cut */
    RETREAD_OPEN_ONCE = 32,       /* for one RETREAD_QUERY_SCRIPT cursor, which reads a pipe as it comes */
    RETREAD_OPEN_IGNORE_VMLINUX = 64,
    RETREAD_OPEN_DEMANGLE_KERNEL = 128,
    RETREAD_OPEN_KERNEL_PATH = 256 /* name the kernel by its file */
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

/*
 * Cuts the recording into up to MOST spans of time, and gives TAKE the bytes of each, which can be sent like
 * a slice. This decodes the trace once, on THREADS threads or with zero on all cores. In return a query of a
 * span decodes little more than that span, even if it keeps stacks.
 */
retread_error *retread_split_in_time(retread_session *session, size_t most, uint64_t threads,
                                     void (*take)(void *context, const void *span, size_t size),
                                     void *context);

/* Queries */

/* The kinds of item. A query combines them. */
enum retread_kind {
    RETREAD_INSTRUCTION = 1, /* one that the trace shows to have run */
    RETREAD_BRANCH = 2, /* a taken branch, after its instruction; an interrupt; a start or end of tracing */
    RETREAD_SAMPLE = 4,
    RETREAD_GAP = 8,    /* the trace could not be followed here */
    RETREAD_RECORD = 16 /* any other record of perf.data; a query asks for these by their types */
};

enum retread_query_flag {
    /* Keeps each thread's call stack. A seek or a slice then has to decode all that comes before it. */
    RETREAD_QUERY_STACKS = 1,
    RETREAD_QUERY_INTEL_SYNTAX = 2,
    /*
     * Gives the samples and gaps that `retread script` prints, in its order, so that all that is made of a
     * trace is a sample. Such a query has no positions and no slice. The flags below need this one.
     */
    RETREAD_QUERY_SCRIPT = 4,
    RETREAD_QUERY_AS_PERF = 8,
    RETREAD_QUERY_NO_TRACE = 16,
    RETREAD_QUERY_INLINE = 32,
    RETREAD_QUERY_NO_INLINE = 64,
    RETREAD_QUERY_STITCH_LBR = 128,
    RETREAD_QUERY_SHOW_SWITCHES = 256,
    RETREAD_QUERY_RELATIVE_TIME = 512,
    RETREAD_QUERY_NO_CALL_CHAINS = 1024
};

/* The strings are filters, written as for the options --time, --cpu, --pid, --tid and --comms. */
typedef struct retread_query {
    size_t size;
    uint64_t kinds; /* zero is all */
    uint64_t flags;
    uint64_t threads; /* how many may decode; zero is one for each core */
    const char *time, *cpus, *pids, *tids, *comms;
    retread_slice slice; /* zero is the whole */
    uint64_t max_stack;  /* frames of a sample's call chain; zero is all */
    /* These need RETREAD_QUERY_SCRIPT, and are as for the options of the same names. */
    const char *itrace, *dsos, *symbols, *graph_function, *switch_on, *switch_off;
    uint64_t addr_range;
    uint64_t records; /* bit N asks for the records of type N in <linux/perf_event.h> */
    /* From retread_split_in_time(), or NULL. It excludes a slice, RETREAD_QUERY_SCRIPT and seeks. */
    const void *span;
    size_t span_size;
} retread_query;

/* Opens a cursor before the first item. It decodes nothing yet. QUERY may be NULL. */
retread_error *retread_cursor_open(retread_session *session, const retread_query *query,
                                   retread_cursor **cursor);

/* NULL if LETTERS are a valid `itrace`. */
retread_error *retread_check_itrace(const char *letters);

/* 1 if each slice of CURSOR's query would decode from the start of the trace, which a span need not. */
int retread_prefers_spans(const retread_cursor *cursor);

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
    uint32_t flags; /* of a branch; the type of a record */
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

/*
 * With RETREAD_OPEN_ONCE, a count is also less where the next item would have to wait for the writer of a
 * pipe. This returns 1 while retread_read() would begin by waiting.
 */
int retread_would_wait(retread_cursor *cursor);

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
    RETREAD_RESOLVE_SOURCE = 1,     /* find the source line too, which may have to load debug data */
    RETREAD_RESOLVE_SOURCE_TEXT = 2 /* and the text of that line */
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
    const char *source_text; /* no zero ends it */
    size_t source_text_size;
    const char *short_file, *long_file; /* as --dsos names the file, and the kernel's ELF file */
    const uint8_t *build_id;            /* as it was recorded, or else the file's */
    size_t build_id_size;
    uint64_t mapping_start, mapping_end;
    /* As perf counts them: from the start of the file, and as at run time if there is none. */
    uint64_t position, function_start, function_end;
    uint64_t binding;     /* of the function's symbol, as in <elf.h> */
    uint64_t function_id; /* differs between symbols, within one session */
    uint64_t inlined;     /* 1 if `function` was inlined in the one that the other members describe */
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

/* An address with its privilege level, as in the misc field of <linux/perf_event.h>. */
typedef struct retread_frame {
    uint64_t address;
    uint32_t cpumode;
    uint32_t with_inlines; /* 1 if the functions that were inlined there count too */
} retread_frame;

/* Sets *FRAMES, until the next call, to the call chain of a sample. Returns how many there are. */
size_t retread_frames(retread_cursor *cursor, const retread_item *item, const retread_frame **frames);

/* Like retread_resolve(), for FRAME's INDEXth function from the innermost. Returns 0 if there is none. */
int retread_resolve_frame(retread_cursor *cursor, const retread_item *item, const retread_frame *frame,
                          size_t index, uint64_t flags, retread_place *place);

/* The text of the instruction at ITEM's address, until the next call; or NULL if its code is not there. */
const char *retread_disassemble(retread_cursor *cursor, const retread_item *item);

/* Sets *CODE, until the next call, to the bytes of that instruction, also for a sample. Returns how many. */
size_t retread_code(retread_cursor *cursor, const retread_item *item, const uint8_t **code);

/* As struct perf_branch_entry on a little-endian machine. */
typedef struct retread_branch {
    uint64_t from, to, flags;
} retread_branch;

/* The bytes and branches last until the cursor reads again. */
typedef struct retread_details {
    size_t size;
    uint64_t event;  /* its index, for retread_event_at() */
    uint64_t thread; /* items with the same one have the same name and memory */
    uint64_t misc, cpumode, id, stream_id;
    uint64_t weight, instruction_latency, data_source, transaction, physical_address;
    uint64_t instructions, cycles; /* of a trace, since the last sample that told of them */
    uint64_t epoch;     /* with RETREAD_QUERY_AS_PERF: changes where perf forgets a thread's calls */
    const uint8_t *raw; /* a sample's raw data, or a whole record in this machine's byte order */
    size_t raw_size;
    const uint8_t *counters; /* what PERF_SAMPLE_READ gave */
    size_t counters_size;
    const retread_branch *branches; /* newest first */
    size_t branch_count;
} retread_details;

/* Fills in DETAILS and returns 1 if ITEM is a sample or a record; or returns 0. */
int retread_item_details(retread_cursor *cursor, const retread_item *item, retread_details *details);

enum retread_words {
    RETREAD_WORDS_FLAGS = 1,
    RETREAD_WORDS_FLAG_LETTERS = 2,
    RETREAD_WORDS_DATA_SOURCE = 3,
    RETREAD_WORDS_INTERRUPT_REGISTERS = 4,
    RETREAD_WORDS_USER_REGISTERS = 5
};

/* The text that perf has for one of ITEM's values, until the next call; or NULL if it has no such value. */
const char *retread_item_words(retread_cursor *cursor, const retread_item *item, uint64_t which);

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

/* Events */

enum retread_event_flag {
    RETREAD_EVENT_FROM_TRACE = 1,
    RETREAD_EVENT_TARGET_IS_CODE = 2,
    RETREAD_EVENT_SWAPPED = 4 /* its raw data has the other byte order */
};

/* All of it lasts as long as the cursor. */
typedef struct retread_event {
    size_t size;
    const char *name;
    uint64_t flags;
    const void *attr; /* a struct perf_event_attr */
    size_t attr_size;
    const char *system; /* of a tracepoint, with its format as tracefs gave it; no zero ends that */
    const char *format;
    size_t format_size;
} retread_event;

/* Fills in EVENT with the INDEXth that CURSOR's samples can have, and returns 1; or returns 0. */
int retread_event_at(retread_cursor *cursor, size_t index, retread_event *event);

/* Where a tracepoint's field is in the raw data. */
typedef struct retread_field_layout {
    size_t size;
    const char *name, *declaration;
    uint64_t kind;
    uint64_t offset, width;
} retread_field_layout;

/* Fills in LAYOUT with that of the INDEXth field of the EVENTth event, and returns 1; or returns 0. */
int retread_event_field(retread_cursor *cursor, size_t event, size_t index, retread_field_layout *layout);

/* Tables */

/* The stream of Apache Arrow's C interface, which the caller defines as that says. */
struct ArrowArrayStream;

/*
 * Makes STREAM give a table: samples, instructions, blocks, branches, calls or gaps. COLUMNS has commas, or
 * is NULL for the usual ones; the manual's page on Python lists them. QUERY may be NULL, and its kinds are
 * not used. Nothing is decoded yet. The stream counts as a cursor until it is released, but its arrays stand
 * alone.
 */
retread_error *retread_table_open(retread_session *session, const char *table, const char *columns,
                                  const retread_query *query, struct ArrowArrayStream *stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
