/*
 * What a capture knows beyond what hardware would record. perf refuses records of unknown types, so a note is
 * a READ record, which it passes over, with a magic number in the place of the count.
 */
#pragma once

#include "base/text.h"
#include "perfdata/records.h"

#include <inttypes.h>
#include <signal.h>

#define NOTE_MAGIC UINT64_C(0x2e64616572746572) /* "retread." */
/* In a caller: it is where a signal interrupted the thread, and no return address. */
#define CALLER_WAS_INTERRUPTED (UINT64_C(1) << 63)

/* A note has the pid and tid, the magic number, the kind, a count of words, and the words. */
enum note_kind {
    NOTE_CALLERS = 1,  /* all of the thread's, outermost first, as its trace starts or goes on elsewhere */
    NOTE_MORE_CALLERS, /* those that the previous note had no room for */
    NOTE_FATAL_SIGNAL, /* the words of a struct fatal_signal */
    NOTE_LOST_ROUNDS,  /* the address of a jump to itself, whose rounds the trace lacks */
};

struct capture_note {
    int32_t pid, tid;
    uint32_t kind; /* enum note_kind */
    struct reader words;
};

/* False if RECORD is no note. */
static inline bool record_capture_note(const struct record *record, struct capture_note *note)
{
    if (LIKELY(record->type != PERF_RECORD_READ))
        return false;
    struct reader body = record_body(record);
    note->pid = (int32_t)read_u32(&body);
    note->tid = (int32_t)read_u32(&body);
    uint64_t magic = read_u64(&body);
    note->kind = (uint32_t)read_u64(&body);
    uint64_t count = read_u64(&body);
    if (body.failed || magic != NOTE_MAGIC || count > reader_left(&body) / sizeof(uint64_t))
        return false;
    note->words = reader_make(record->bytes.data + record->bytes.size - reader_left(&body),
                              (size_t)count * sizeof(uint64_t), false);
    return true;
}

/*
 * Code that no file has is a TEXT_POKE record from user space: a page or a part of one, and after that the
 * bytes in which its last instruction may end. Only those after a whole page can be missing.
 */
enum {
    SAVED_PAGE_SIZE = 4096,
    SAVED_OVERHANG = 14,
};

/* Of SIZE bytes of such code, those at which an instruction may start. */
static inline uint64_t saved_code_extent(size_t size)
{
    return size >= SAVED_PAGE_SIZE ? SAVED_PAGE_SIZE : size - MIN(size, (size_t)SAVED_OVERHANG);
}

/* The signal of which a process died. */
struct fatal_signal {
    uint64_t number;
    uint64_t ip;          /* of the thread that took it; 0 if that is not known */
    uint64_t has_address; /* it was a fault, and the kernel gave the address that could not be used */
    uint64_t address;
    uint64_t is_traced; /* the instruction at ip faulted, and follows the note in the trace all the same */
};

static inline bool note_fatal_signal(struct capture_note note, struct fatal_signal *signal)
{
    signal->number = read_u64(&note.words);
    signal->ip = read_u64(&note.words);
    signal->has_address = read_u64(&note.words);
    signal->address = read_u64(&note.words);
    signal->is_traced = read_u64(&note.words);
    return note.kind == NOTE_FATAL_SIGNAL && !note.words.failed;
}

/* Adds "SIGSEGV at 0x401136 (FUNCTION+0x10), accessing 0x8". FUNCTION may be NULL. */
static inline void text_add_fatal_signal(struct text *out, const struct fatal_signal *signal,
                                         const char *function, uint64_t offset)
{
    const char *name = signal->number < NSIG ? sigabbrev_np((int)signal->number) : NULL;
    if (name)
        text_printf(out, "SIG%s", name);
    else
        text_printf(out, "signal %" PRIu64, signal->number);
    if (signal->ip || signal->has_address)
        text_printf(out, " at 0x%" PRIx64, signal->ip);
    if (function) {
        text_add_string(out, " (");
        text_add_name(out, function, 0);
        text_printf(out, "+0x%" PRIx64 ")", offset);
    }
    if (signal->has_address)
        text_printf(out, ", accessing address 0x%" PRIx64, signal->address);
}
