/* A table as the capsule of __arrow_c_stream__. Its reader calls it on any thread, with or without the GIL.
 */
#include "binding.h"
#include "library/table/arrow.h"

/* Keeps the session open for the library's stream. */
struct held_stream {
    struct ArrowArrayStream inner;
    struct shared_session *shared;
    bool has_ended;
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
    if (!held->has_ended && retread_warning(held->shared->session, 0, NULL) && Py_IsInitialized() &&
        Py_AddPendingCall(give_warnings, session_share(held->shared)) != 0)
        session_release(held->shared);
    held->has_ended = true;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct held_stream *held = stream->private_data;
    return held->inner.get_schema(&held->inner, schema);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct held_stream *held = stream->private_data;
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
    struct ArrowArrayStream *stream = calloc(1, sizeof(*stream));
    struct held_stream *held = calloc(1, sizeof(*held));
    PyObject *capsule = stream && held ? PyCapsule_New(stream, capsule_name, free_capsule) : PyErr_NoMemory();
    retread_error *error =
        capsule ? retread_table_open(shared->session, table, columns, query, &held->inner) : NULL;
    if (!capsule || error) {
        free(held);
        if (!capsule)
            free(stream);
        Py_XDECREF(capsule);
        return error ? raise_error(error) : NULL;
    }
    held->shared = session_share(shared);
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, held};
    return capsule; /* NOLINT(clang-analyzer-unix.Malloc): the capsule owns the stream */
}
