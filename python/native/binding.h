/* What the parts of the module retread._native have in common. It uses only libretread's public functions. */
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03090000
#include <Python.h>
#include <retread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define UNUSED __attribute__((unused))

/* A session that its Python object shares with cursors and streams. Those may end on threads without the GIL.
 */
struct shared_session {
    retread_session *session;
    atomic_size_t users;
    size_t warned; /* how many of its warnings have been taken; needs the GIL */
};

struct session_object {
    PyObject base;
    struct shared_session *shared; /* NULL once it is closed */
};

enum {
    ITEMS_AT_ONCE = 256,
};

/* Iterates over items, and has methods that tell about the latest. */
struct cursor_object {
    PyObject base;
    struct shared_session *shared;
    retread_cursor *cursor; /* NULL once it is closed */
    bool is_reading;        /* without the GIL */
    size_t next, count;
    retread_item items[ITEMS_AT_ONCE];
    const retread_item *item; /* the latest, or NULL */
    retread_details details;  /* of that, if it has any */
    struct perf_dicts *dicts; /* made on first use */
};

/* session.c */

extern PyType_Spec session_spec;

struct shared_session *session_share(struct shared_session *shared);
void session_release(struct shared_session *shared);

/* A new list of the warnings that have not been taken yet. */
PyObject *session_take_warnings(struct shared_session *shared);

/* cursor.c */

extern PyType_Spec cursor_spec;
extern PyTypeObject *cursor_type;

PyObject *cursor_create(struct shared_session *shared, const retread_query *query);

/* False, with an exception, unless CURSOR has a latest item. */
bool cursor_has_item(const struct cursor_object *cursor);

/* stream.c */

PyObject *stream_create(struct shared_session *shared, const char *table, const char *columns,
                        const retread_query *query);

/* perf_dicts.c and perf_stacks.c */

/* The keys that cost most. A dictionary that is not whole is for a script that does not change it. */
enum dict_part {
    PART_SAMPLE = 1,
    PART_CALLCHAIN = 2,
    PART_BRANCHES = 4,
    PART_REGISTERS = 8,
    MAY_CHANGE = 16,
    WHOLE_DICT = PART_SAMPLE | PART_CALLCHAIN | PART_BRANCHES | PART_REGISTERS | MAY_CHANGE,
};

PyObject *perf_sample_dict(struct cursor_object *cursor, PyObject *callchain, unsigned long parts);
PyObject *perf_callchain(struct cursor_object *cursor);
void perf_dicts_destroy(struct perf_dicts *dicts);

/* module.c */

/* Raises ERROR, frees it and returns NULL. */
PyObject *raise_error(retread_error *error);

/* A new string, in which a byte that is no UTF-8 is written as \xNN; None for NULL. */
PyObject *make_text(const char *text, size_t size);
PyObject *make_name(const char *name);

/* The cause, and the remedy after a semicolon. */
PyObject *make_message(const char *cause, const char *remedy);
PyObject *make_build_id(const retread_place *place);

/* Calls a function of retread._errors with one ARGUMENT, which it takes over and which may be NULL. */
PyObject *call_errors(const char *function, PyObject *argument);
