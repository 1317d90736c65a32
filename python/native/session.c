/* The type Session. */
#include "binding.h"

struct shared_session *session_share(struct shared_session *shared)
{
    shared->users++;
    return shared;
}

void session_release(struct shared_session *shared)
{
    if (!shared || --shared->users)
        return;
    retread_close(shared->session);
    free(shared);
}

PyObject *session_take_warnings(struct shared_session *shared)
{
    PyObject *list = PyList_New(0);
    for (const char *cause, *remedy;
         list && (cause = retread_warning(shared->session, shared->warned, &remedy)); shared->warned++) {
        PyObject *message = make_message(cause, remedy);
        if (!message || PyList_Append(list, message) < 0)
            Py_CLEAR(list);
        Py_XDECREF(message);
    }
    return list;
}

/* Converts bytes or None. The string lasts as long as the call's arguments. */
static int take_bytes(PyObject *object, void *string)
{
    *(char **)string = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, string, NULL) == 0;
}

static PyObject *session_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"path", "flags", "symfs", "vmlinux", "kallsyms", "buildid_dir", NULL};
    const char *path;
    retread_options options = {sizeof(options)};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "y|$KO&O&O&O&", names, &path, &options.flags,
                                     take_bytes, &options.symfs, take_bytes, &options.vmlinux, take_bytes,
                                     &options.kallsyms, take_bytes, &options.buildid_dir))
        return NULL;
    struct shared_session *shared = calloc(1, sizeof(*shared));
    if (!shared)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    retread_error *error = retread_open(path, &options, &shared->session);
    PyEval_RestoreThread(thread);
    shared->users = 1;
    PyObject *self = error ? raise_error(error) : PyType_GenericAlloc(type, 0);
    if (self)
        ((struct session_object *)self)->shared = shared;
    else
        session_release(shared);
    return self;
}

static PyObject *session_close(PyObject *self, UNUSED PyObject *nothing)
{
    struct session_object *session = (struct session_object *)self;
    session_release(session->shared);
    session->shared = NULL;
    return Py_BuildValue("");
}

static void session_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    session_release(((struct session_object *)self)->shared);
    PyObject_Free(self);
    Py_DECREF(type);
}

static struct shared_session *open_session(PyObject *self)
{
    struct shared_session *shared = ((struct session_object *)self)->shared;
    if (!shared)
        Py_XDECREF(call_errors("fail", Py_BuildValue("is", RETREAD_ERROR_USAGE, "the recording is closed")));
    return shared;
}

static bool take_query(PyObject *keywords, retread_query *query)
{
    static char *names[] = {"kinds",      "flags",      "threads", "time",           "cpus",
                            "pids",       "tids",       "comms",   "slice",          "max_stack",
                            "itrace",     "dsos",       "symbols", "graph_function", "switch_on",
                            "switch_off", "addr_range", "records", "span",           NULL};
    *query = (retread_query){sizeof(*query)};
    Py_ssize_t span_size = 0;
    PyObject *nothing = PyTuple_New(0);
    bool taken =
        nothing &&
        PyArg_ParseTupleAndKeywords(
            nothing, keywords, "|KKKO&O&O&O&O&(KK)KO&O&O&O&O&O&KKy#", names, &query->kinds, &query->flags,
            &query->threads, take_bytes, &query->time, take_bytes, &query->cpus, take_bytes, &query->pids,
            take_bytes, &query->tids, take_bytes, &query->comms, &query->slice.opaque[0],
            &query->slice.opaque[1], &query->max_stack, take_bytes, &query->itrace, take_bytes, &query->dsos,
            take_bytes, &query->symbols, take_bytes, &query->graph_function, take_bytes, &query->switch_on,
            take_bytes, &query->switch_off, &query->addr_range, &query->records, &query->span, &span_size);
    query->span_size = (size_t)span_size;
    Py_XDECREF(nothing);
    return taken;
}

static PyObject *session_cursor(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    retread_query query;
    if (!PyArg_ParseTuple(arguments, "") || !take_query(keywords, &query))
        return NULL;
    struct shared_session *shared = open_session(self);
    return shared ? cursor_create(shared, &query) : NULL;
}

static PyObject *session_stream(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const char *table, *columns;
    retread_query query;
    if (!PyArg_ParseTuple(arguments, "sz", &table, &columns) || !take_query(keywords, &query))
        return NULL;
    struct shared_session *shared = open_session(self);
    return shared ? stream_create(shared, table, columns, &query) : NULL;
}

static PyObject *session_split(PyObject *self, PyObject *arguments)
{
    Py_ssize_t most;
    struct shared_session *shared = PyArg_ParseTuple(arguments, "n", &most) ? open_session(self) : NULL;
    if (!shared)
        return NULL;
    retread_slice *slices = calloc((size_t)most, sizeof(*slices));
    if (!slices)
        return PyErr_NoMemory();
    size_t count = retread_split(shared->session, slices, (size_t)most);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *slice = Py_BuildValue("KK", slices[i].opaque[0], slices[i].opaque[1]);
        if (!slice || PyList_SetItem(list, (Py_ssize_t)i, slice) < 0)
            Py_CLEAR(list);
    }
    free(slices);
    return list;
}

struct span_list {
    PyObject *list; /* NULL after an exception */
    PyThreadState *thread;
};

static void add_span(void *context, const void *span, size_t size)
{
    struct span_list *spans = context;
    PyEval_RestoreThread(spans->thread);
    PyObject *bytes = spans->list ? PyBytes_FromStringAndSize(span, (Py_ssize_t)size) : NULL;
    if (!bytes || PyList_Append(spans->list, bytes) < 0)
        Py_CLEAR(spans->list);
    Py_XDECREF(bytes);
    spans->thread = PyEval_SaveThread();
}

static PyObject *session_split_in_time(PyObject *self, PyObject *arguments)
{
    Py_ssize_t most;
    unsigned long long threads;
    struct shared_session *shared =
        PyArg_ParseTuple(arguments, "nK", &most, &threads) ? open_session(self) : NULL;
    if (!shared)
        return NULL;
    session_share(shared);
    struct span_list spans = {PyList_New(0)};
    spans.thread = PyEval_SaveThread();
    retread_error *error = retread_split_in_time(shared->session, (size_t)most, threads, add_span, &spans);
    PyEval_RestoreThread(spans.thread);
    session_release(shared);
    if (!error)
        return spans.list;
    Py_XDECREF(spans.list);
    return raise_error(error);
}

static PyObject *session_prefers_spans(PyObject *self, PyObject *arguments)
{
    retread_query query = {sizeof(query), .threads = 1};
    struct shared_session *shared =
        PyArg_ParseTuple(arguments, "K", &query.flags) ? open_session(self) : NULL;
    if (!shared)
        return NULL;
    retread_cursor *cursor;
    retread_error *error = retread_cursor_open(shared->session, &query, &cursor);
    PyObject *answer = error ? raise_error(error) : PyBool_FromLong(retread_prefers_spans(cursor));
    retread_cursor_close(cursor);
    return answer;
}

static PyObject *session_all_warnings(PyObject *self, UNUSED PyObject *nothing)
{
    struct shared_session *shared = open_session(self);
    return shared ? session_take_warnings(&(struct shared_session){shared->session}) : NULL;
}

static PyObject *session_warnings(PyObject *self, UNUSED PyObject *nothing)
{
    struct shared_session *shared = ((struct session_object *)self)->shared;
    return shared ? session_take_warnings(shared) : PyList_New(0);
}

static PyMethodDef methods[] = {
    {"close", session_close, METH_NOARGS},
    {"cursor", (PyCFunction)(void (*)(void))session_cursor, METH_VARARGS | METH_KEYWORDS},
    {"stream", (PyCFunction)(void (*)(void))session_stream, METH_VARARGS | METH_KEYWORDS},
    {"split", session_split, METH_VARARGS},
    {"split_in_time", session_split_in_time, METH_VARARGS},
    {"prefers_spans", session_prefers_spans, METH_VARARGS},
    {"all_warnings", session_all_warnings, METH_NOARGS},
    {"take_warnings", session_warnings, METH_NOARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, session_new}, {Py_tp_dealloc, session_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec session_spec = {"retread._native.Session", sizeof(struct session_object), 0, Py_TPFLAGS_DEFAULT,
                            slots};
