/* What the parts that make the dictionaries of perf's scripts have in common. */
#pragma once

#include "binding.h"

/* clang-format off */
#define KEYS(KEY) \
    KEY(ev_name) KEY(attr) KEY(sample) KEY(raw_buf) KEY(comm) \
    KEY(dso) KEY(dso_bid) KEY(dso_map_start) KEY(dso_map_end) KEY(symbol) KEY(symoff) \
    KEY(callchain) KEY(brstack) KEY(brstacksym) KEY(iregs) KEY(uregs) \
    KEY(id) KEY(stream_id) KEY(pid) KEY(tid) KEY(cpu) KEY(ip) KEY(time) KEY(period) KEY(phys_addr) KEY(addr) \
    KEY(time_enabled) KEY(time_running) KEY(values) KEY(weight) KEY(ins_lat) KEY(transaction) KEY(datasrc) \
    KEY(datasrc_decode) KEY(cpumode) KEY(addr_correlates_sym) \
    KEY(addr_dso) KEY(addr_dso_bid) KEY(addr_dso_map_start) KEY(addr_dso_map_end) KEY(addr_symbol) KEY(addr_symoff) \
    KEY(flags) KEY(flags_disp) KEY(insn_cnt) KEY(cyc_cnt) KEY(sym) KEY(cycles)
/* clang-format on */
#define KEY_ENUMERATOR(name) KEY_##name,

enum key {
    KEYS(KEY_ENUMERATOR) KEY_COUNT
};

enum {
    MEMO_BITS = 16,
};

/* What an object is remembered as. */
enum memo_kind {
    MEMO_NAME = 1,
    MEMO_FLAGS,
    MEMO_FRAME,
    MEMO_BRANCH,
};

struct memo {
    uint64_t words[4];
    PyObject *value;
};

struct perf_dicts {
    PyObject *keys[KEY_COUNT];
    struct event_dicts *events;
    size_t event_count;
    struct memo memos[1 << MEMO_BITS]; /* a newcomer takes the place of what has the same hash */
};

/* perf_dicts.c */

/* Gives CURSOR its `dicts`, unless it has them. False with an exception. */
bool perf_dicts_prepare(struct cursor_object *cursor);

/* perf_stacks.c */

PyObject *perf_frame_list(const struct cursor_object *cursor, const retread_frame *frames, size_t count);

/* New lists for brstack and brstacksym. Either is NULL after an exception. */
void perf_branch_lists(const struct cursor_object *cursor, PyObject **numbers, PyObject **names);

/* The memo for these words, whose value is NULL if it is still to be made. */
static inline struct memo *find_memo(const struct cursor_object *cursor, uint64_t kind, uint64_t a,
                                     uint64_t b, uint64_t c)
{
    const uint64_t words[] = {kind, a, b, c}, odd = UINT64_C(0x9e3779b97f4a7c15);
    struct memo *memo =
        &cursor->dicts->memos[(((kind * odd + a) * odd + b) * odd + c) * odd >> (64 - MEMO_BITS)];
    if (memcmp(memo->words, words, sizeof(words)) != 0) {
        memcpy(memo->words, words, sizeof(words));
        Py_CLEAR(memo->value);
    }
    return memo;
}

/* These take NULL for an object that could not be made, and leave its exception to whoever calls checked().
 */

static inline PyObject *shared(PyObject *object)
{
    Py_XINCREF(object);
    return object;
}

static inline void append(PyObject *list, PyObject *value)
{
    if (list && value)
        PyList_Append(list, value);
    Py_XDECREF(value);
}

static inline PyObject *checked(PyObject *result)
{
    if (PyErr_Occurred())
        Py_CLEAR(result);
    return result;
}
