/* Turns what a cursor gives into the items of include/retread.h, and can stop between any two. */
#pragma once

#include "flow/thread_stacks.h"
#include "library/interface.h"
#include "session/cursor.h"

/* What the `opaque` words of an item hold. */
struct item_secrets {
    const struct task *task;     /* may be NULL in a gap */
    const struct sample *sample; /* or NULL */
    uint32_t caller;             /* the number of its innermost caller, or 0 */
    uint8_t isa;
};

/* A return address with the callers beyond it. Callers count from 1. */
struct caller {
    uint64_t address;
    uint32_t outer;
};

/* Set the first three fields, and zero the rest. */
struct item_reader {
    struct cursor *cursor;
    const struct session *session;
    uint64_t kinds;

    struct thread_stacks stacks;
    bool keeps_stacks;
    struct cursor_entry entry; /* what is left of it, with the position of the next thing in it */
    uint64_t skip;             /* how many things a seek has yet to pass */
    bool ended;
    struct error *error; /* to be reported at the end */

    /* Where it is in the first item, if that is a run. */
    struct call_stack *stack; /* once the run has been entered */
    size_t step;
    unsigned instruction;

    /* What the latest items point to. */
    struct arena samples;
    VEC(struct caller) callers;
    uint64_t earlier_callers; /* a frame's note is the number of its caller, plus this */
};

void item_reader_start(struct item_reader *reader);
void item_reader_free(struct item_reader *reader);

/* Stores up to CAPACITY items of ITEM_SIZE bytes, and returns how many. */
size_t item_reader_read(struct item_reader *reader, void *items, size_t item_size, size_t capacity);

/* Goes on to the next item that is wanted. False at the end. */
bool item_reader_tell(struct item_reader *reader, struct position *position);

/* False if there is no such position. */
bool item_reader_seek(struct item_reader *reader, const struct position *position);

/* SAMPLE must last as long as the item. */
retread_item sample_item(const struct sample *sample, const struct task *task);

static inline void set_secrets(retread_item *item, struct item_secrets secrets)
{
    memcpy(item->opaque, &secrets, sizeof(secrets));
}

static inline struct item_secrets item_secrets(const retread_item *item)
{
    struct item_secrets secrets;
    _Static_assert(sizeof(secrets) <= sizeof(item->opaque), "an item has room for them");
    memcpy(&secrets, item->opaque, sizeof(secrets));
    return secrets;
}
