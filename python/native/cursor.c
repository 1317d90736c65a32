/* The type Cursor. _native.pyi says what its methods give. */
#include "binding.h"

#include <unistd.h>

enum {
    POLL_INTERVAL_US = 10000,
};

PyTypeObject *cursor_type;

static struct cursor_object *cursor_of(PyObject *self)
{
    return (struct cursor_object *)self;
}

PyObject *cursor_create(struct shared_session *shared, const retread_query *query)
{
    PyObject *self = PyType_GenericAlloc(cursor_type, 0);
    if (!self)
        return NULL;
    struct cursor_object *cursor = cursor_of(self);
    cursor->shared = session_share(shared);
    PyThreadState *thread = PyEval_SaveThread();
    retread_error *error = retread_cursor_open(shared->session, query, &cursor->cursor);
    PyEval_RestoreThread(thread);
    if (error)
        Py_DECREF(self);
    return error ? raise_error(error) : self;
}

static bool is_usable(const struct cursor_object *cursor)
{
    if (!cursor->cursor || cursor->is_reading)
        PyErr_SetString(PyExc_ValueError, "the cursor is closed, or another thread is reading from it");
    return cursor->cursor && !cursor->is_reading;
}

bool cursor_has_item(const struct cursor_object *cursor)
{
    if (!cursor->item)
        PyErr_SetString(PyExc_ValueError, "there is no sample now");
    return cursor->item;
}

static void close_cursor(struct cursor_object *cursor)
{
    struct perf_dicts *dicts = cursor->dicts;
    retread_cursor_close(cursor->cursor);
    session_release(cursor->shared);
    cursor->cursor = NULL;
    cursor->shared = NULL;
    cursor->item = NULL;
    cursor->dicts = NULL;
    perf_dicts_destroy(dicts);
}

static PyObject *cursor_close(PyObject *self, UNUSED PyObject *nothing)
{
    if (cursor_of(self)->cursor && !is_usable(cursor_of(self)))
        return NULL;
    close_cursor(cursor_of(self));
    return Py_BuildValue("");
}

static void cursor_free(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    close_cursor(cursor_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

/* It waits for a pipe in short sleeps, so that Python's handlers of signals can run. */
static bool read_items(struct cursor_object *cursor)
{
    retread_error *error = NULL;
    cursor->next = cursor->count = 0;
    for (bool waits = true; waits;) {
        if (PyErr_CheckSignals() < 0 || !is_usable(cursor))
            return false;
        cursor->is_reading = true;
        PyThreadState *thread = PyEval_SaveThread();
        if ((waits = retread_would_wait(cursor->cursor)))
            usleep(POLL_INTERVAL_US);
        else
            error = retread_read(cursor->cursor, cursor->items, sizeof(retread_item), ITEMS_AT_ONCE,
                                 &cursor->count);
        PyEval_RestoreThread(thread);
        cursor->is_reading = false;
    }
    if (error)
        raise_error(error);
    return cursor->count;
}

static PyObject *cursor_next(PyObject *self)
{
    struct cursor_object *cursor = cursor_of(self);
    cursor->item = NULL;
    if (!is_usable(cursor) || (cursor->next == cursor->count && !read_items(cursor)))
        return NULL;
    const retread_item *item = cursor->item = &cursor->items[cursor->next++];
    cursor->details.size = sizeof(cursor->details);
    if (!retread_item_details(cursor->cursor, item, &cursor->details))
        cursor->details = (retread_details){0};
    if (item->kind == RETREAD_SAMPLE)
        return PyLong_FromUnsignedLongLong(cursor->details.event);
    return PyLong_FromLong(item->kind == RETREAD_GAP ? -2 : -1);
}

static PyObject *cursor_item(PyObject *self, UNUSED PyObject *nothing)
{
    const retread_item *item = cursor_of(self)->item;
    if (!cursor_has_item(cursor_of(self)))
        return NULL;
    return Py_BuildValue("KiiiKKKII", item->time, item->pid, item->tid, item->cpu, item->address,
                         item->target, item->period, item->flags, item->code_size);
}

static PyObject *cursor_details(PyObject *self, UNUSED PyObject *nothing)
{
    const retread_details *details = &cursor_of(self)->details;
    if (!cursor_has_item(cursor_of(self)))
        return NULL;
    return Py_BuildValue("KKKKKKKKKKKK", details->thread, details->cpumode, details->misc, details->id,
                         details->stream_id, details->weight, details->instruction_latency,
                         details->data_source, details->transaction, details->instructions, details->cycles,
                         details->epoch);
}

static PyObject *cursor_comm(PyObject *self, UNUSED PyObject *nothing)
{
    return cursor_has_item(cursor_of(self)) ? make_name(cursor_of(self)->item->comm) : NULL;
}

static PyObject *cursor_gap(PyObject *self, UNUSED PyObject *nothing)
{
    const retread_item *item = cursor_of(self)->item;
    return cursor_has_item(cursor_of(self)) ? Py_BuildValue("IN", item->error, make_name(item->name)) : NULL;
}

static PyObject *cursor_raw(PyObject *self, UNUSED PyObject *nothing)
{
    const retread_details *details = &cursor_of(self)->details;
    if (!cursor_has_item(cursor_of(self)))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)details->raw, (Py_ssize_t)details->raw_size);
}

static PyObject *cursor_code(PyObject *self, UNUSED PyObject *nothing)
{
    if (!cursor_has_item(cursor_of(self)))
        return NULL;
    const uint8_t *code;
    size_t size = retread_code(cursor_of(self)->cursor, cursor_of(self)->item, &code);
    return PyBytes_FromStringAndSize((const char *)code, (Py_ssize_t)size);
}

/* Appends VALUE, which it takes over. If that fails, LIST is dropped. */
static PyObject *append(PyObject *list, PyObject *value)
{
    if (!value || PyList_Append(list, value) < 0)
        Py_CLEAR(list);
    Py_XDECREF(value);
    return list;
}

static PyObject *cursor_branches(PyObject *self, UNUSED PyObject *nothing)
{
    const retread_details *details = &cursor_of(self)->details;
    PyObject *list = cursor_has_item(cursor_of(self)) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < details->branch_count; i++)
        list = append(list, Py_BuildValue("KKK", details->branches[i].from, details->branches[i].to,
                                          details->branches[i].flags));
    return list;
}

static PyObject *cursor_frames(PyObject *self, UNUSED PyObject *nothing)
{
    if (!cursor_has_item(cursor_of(self)))
        return NULL;
    const retread_frame *frames;
    size_t count = retread_frames(cursor_of(self)->cursor, cursor_of(self)->item, &frames);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        list =
            append(list, Py_BuildValue("KII", frames[i].address, frames[i].cpumode, frames[i].with_inlines));
    return list;
}

static PyObject *make_place(const retread_place *place)
{
    return Py_BuildValue("NKNKNKNNNNKKKKKN", make_name(place->file), place->file_offset,
                         make_name(place->function), place->function_offset, make_name(place->source),
                         place->line, make_text(place->source_text, place->source_text_size),
                         make_name(place->short_file), make_name(place->long_file), make_build_id(place),
                         place->position, place->function_start, place->function_end, place->binding,
                         place->function_id, PyBool_FromLong((long)place->inlined));
}

static PyObject *cursor_functions(PyObject *self, PyObject *arguments)
{
    struct cursor_object *cursor = cursor_of(self);
    retread_frame frame;
    unsigned long long flags;
    if (!PyArg_ParseTuple(arguments, "(KII)K", &frame.address, &frame.cpumode, &frame.with_inlines, &flags) ||
        !cursor_has_item(cursor))
        return NULL;
    PyObject *list = PyList_New(0);
    retread_place place = {sizeof(place)};
    for (size_t i = 0; list && retread_resolve_frame(cursor->cursor, cursor->item, &frame, i, flags, &place);
         i++)
        list = append(list, make_place(&place));
    return list;
}

static PyObject *cursor_resolve(PyObject *self, PyObject *arguments)
{
    unsigned long long address, flags;
    if (!PyArg_ParseTuple(arguments, "KK", &address, &flags) || !cursor_has_item(cursor_of(self)))
        return NULL;
    retread_place place = {sizeof(place)};
    retread_resolve(cursor_of(self)->cursor, cursor_of(self)->item, address, flags, &place);
    return make_place(&place);
}

static PyObject *make_field_value(const retread_field *field)
{
    switch (field->kind) {
    case RETREAD_FIELD_UNSIGNED:
        return PyLong_FromUnsignedLongLong(field->number);
    case RETREAD_FIELD_SIGNED:
        return PyLong_FromLongLong((int64_t)field->number);
    case RETREAD_FIELD_STRING:
        return make_text(field->bytes ? (const char *)field->bytes : "", field->byte_count);
    default:
        return PyBytes_FromStringAndSize((const char *)field->bytes, (Py_ssize_t)field->byte_count);
    }
}

static PyObject *cursor_fields(PyObject *self, UNUSED PyObject *nothing)
{
    struct cursor_object *cursor = cursor_of(self);
    PyObject *list = cursor_has_item(cursor) ? PyList_New(0) : NULL;
    retread_field field = {sizeof(field)};
    for (size_t i = 0; list && retread_tracepoint_field(cursor->cursor, cursor->item, i, &field); i++)
        list = append(list, Py_BuildValue("NN", make_name(field.name), make_field_value(&field)));
    return list;
}

static PyObject *make_layouts(retread_cursor *cursor, size_t event)
{
    PyObject *list = PyList_New(0);
    retread_field_layout field = {sizeof(field)};
    for (size_t i = 0; list && retread_event_field(cursor, event, i, &field); i++)
        list = append(list, Py_BuildValue("NNKKK", make_name(field.name), make_name(field.declaration),
                                          field.kind, field.offset, field.width));
    return list;
}

static PyObject *cursor_events(PyObject *self, UNUSED PyObject *nothing)
{
    retread_cursor *cursor = cursor_of(self)->cursor;
    PyObject *list = is_usable(cursor_of(self)) ? PyList_New(0) : NULL;
    retread_event event = {sizeof(event)};
    for (size_t i = 0; list && retread_event_at(cursor, i, &event); i++)
        list =
            append(list, Py_BuildValue("NKy#NNN", make_name(event.name), event.flags, event.attr,
                                       (Py_ssize_t)event.attr_size, make_name(event.system),
                                       make_text(event.format, event.format_size), make_layouts(cursor, i)));
    return list;
}

static PyObject *cursor_callchain(PyObject *self, UNUSED PyObject *nothing)
{
    return cursor_has_item(cursor_of(self)) ? perf_callchain(cursor_of(self)) : NULL;
}

static PyObject *cursor_sample_dict(PyObject *self, PyObject *callchain)
{
    return cursor_has_item(cursor_of(self)) ? perf_sample_dict(cursor_of(self), callchain, WHOLE_DICT) : NULL;
}

static PyObject *cursor_partial_dict(PyObject *self, PyObject *number)
{
    unsigned long parts = PyLong_AsUnsignedLong(number);
    if ((parts == ULONG_MAX && PyErr_Occurred()) || !cursor_has_item(cursor_of(self)))
        return NULL;
    return perf_sample_dict(cursor_of(self), Py_None, parts);
}

static PyMethodDef methods[] = {
    {"close", cursor_close, METH_NOARGS},
    {"events", cursor_events, METH_NOARGS},
    {"item", cursor_item, METH_NOARGS},
    {"details", cursor_details, METH_NOARGS},
    {"comm", cursor_comm, METH_NOARGS},
    {"gap", cursor_gap, METH_NOARGS},
    {"raw", cursor_raw, METH_NOARGS},
    {"code", cursor_code, METH_NOARGS},
    {"branches", cursor_branches, METH_NOARGS},
    {"frames", cursor_frames, METH_NOARGS},
    {"fields", cursor_fields, METH_NOARGS},
    {"functions", cursor_functions, METH_VARARGS},
    {"resolve", cursor_resolve, METH_VARARGS},
    {"perf_callchain", cursor_callchain, METH_NOARGS},
    {"perf_partial_dict", cursor_partial_dict, METH_O},
    {"perf_sample_dict", cursor_sample_dict, METH_O},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, cursor_free},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, cursor_next},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec cursor_spec = {"retread._native.Cursor", sizeof(struct cursor_object), 0, Py_TPFLAGS_DEFAULT,
                           slots};
