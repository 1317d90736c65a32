/* A table as the capsule of __arrow_c_stream__. Its reader calls it on any thread, with or without the GIL.
 */
#include "binding.h"
#include "library/table/arrow.h"

/* Keeps the session open for the library's stream. */
struct held_stream {
    struct ArrowArrayStream inner;
    struct shared_session *shared;
    bool is_being_read;
};

static const char capsule_name[] = "arrow_array_stream";

static int give_warnings(void *shared)
{
    PyObject *result = call_errors("warn", session_take_warnings(shared));
    session_release(shared);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* Taking the GIL here could wait for ever, so the warnings are left to the main thread. */
static void end_stream(struct held_stream *held)
{
    if (held->is_being_read && retread_warning(held->shared->session, 0, NULL) && Py_IsInitialized() &&
        Py_AddPendingCall(give_warnings, session_share(held->shared)) != 0)
        session_release(held->shared);
    held->is_being_read = false;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct held_stream *held = stream->private_data;
    return held->inner.get_schema(&held->inner, schema);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct held_stream *held = stream->private_data;
    held->is_being_read = true;
    int failure = held->inner.get_next(&held->inner, batch);
    if (failure || !batch->release)
        end_stream(held);
    return failure;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    struct held_stream *held = stream->private_data;
    return held->inner.get_last_error(&held->inner);
}

static void release(struct ArrowArrayStream *stream)
{
    struct held_stream *held = stream->private_data;
    held->inner.release(&held->inner);
    end_stream(held);
    session_release(held->shared);
    free(held);
    stream->release = NULL;
}

static void free_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, capsule_name);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

PyObject *stream_create(struct shared_session *shared, const char *table, const char *columns,
                        const retread_query *query)
{
    struct ArrowArrayStream inner;
    retread_error *error = retread_table_open(shared->session, table, columns, query, &inner);
    if (error)
        return raise_error(error);
    struct ArrowArrayStream *stream = malloc(sizeof(*stream));
    struct held_stream *held = malloc(sizeof(*held));
    PyObject *capsule = stream && held ? PyCapsule_New(stream, capsule_name, free_capsule) : NULL;
    if (!capsule) {
        inner.release(&inner);
        free(held);
        free(stream);
        return PyErr_NoMemory();
    }
    *held = (struct held_stream){inner, session_share(shared)};
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, held};
    return capsule; /* NOLINT(clang-analyzer-unix.Malloc): the capsule owns the stream */
}
