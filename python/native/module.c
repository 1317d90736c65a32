/* The module itself, and how strings and errors cross into Python. */
#include "binding.h"

PyObject *make_text(const char *text, size_t size)
{
    if (!text)
        return Py_BuildValue("");
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "backslashreplace");
}

PyObject *make_name(const char *name)
{
    return make_text(name, name ? strlen(name) : 0);
}

PyObject *make_message(const char *cause, const char *remedy)
{
    PyObject *bytes = PyBytes_FromFormat("%s%s%s", cause, remedy ? "; " : "", remedy ? remedy : "");
    PyObject *message = bytes ? make_name(PyBytes_AsString(bytes)) : NULL;
    Py_XDECREF(bytes);
    return message;
}

PyObject *make_build_id(const retread_place *place)
{
    PyObject *bytes =
        PyBytes_FromStringAndSize((const char *)place->build_id, (Py_ssize_t)place->build_id_size);
    PyObject *digits = bytes ? PyObject_CallMethod(bytes, "hex", NULL) : NULL;
    Py_XDECREF(bytes);
    return digits;
}

PyObject *call_errors(const char *function, PyObject *argument)
{
    PyObject *errors = argument ? PyImport_ImportModule("retread._errors") : NULL;
    PyObject *result = errors ? PyObject_CallMethod(errors, function, "(O)", argument) : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(argument);
    return result;
}

PyObject *raise_error(retread_error *error)
{
    Py_XDECREF(
        call_errors("fail", Py_BuildValue("iN", error->kind, make_message(error->cause, error->remedy))));
    retread_error_free(error);
    return NULL;
}

static PyObject *check_itrace(UNUSED PyObject *module, PyObject *arguments)
{
    const char *letters;
    if (!PyArg_ParseTuple(arguments, "s", &letters))
        return NULL;
    retread_error *error = retread_check_itrace(letters);
    return error ? raise_error(error) : Py_BuildValue("");
}

/* Returns a reference that lasts as long as MODULE. */
static PyObject *add_type(PyObject *module, const char *name, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    if (type && PyModule_AddObject(module, name, type) < 0)
        Py_CLEAR(type);
    return type;
}

#define CONSTANT(name)                                                                                       \
    {                                                                                                        \
#name, RETREAD_##name                                                                                \
    }

static bool add_constants(PyObject *module)
{
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        CONSTANT(OPEN_FORCE),       CONSTANT(OPEN_NO_DEMANGLE),
        CONSTANT(OPEN_TIMELESS),    CONSTANT(OPEN_TRACE_TIME),
        CONSTANT(OPEN_IN_PLACE),    CONSTANT(QUERY_INTEL_SYNTAX),
        CONSTANT(QUERY_SCRIPT),     CONSTANT(QUERY_STACKS),
        CONSTANT(SAMPLE),           CONSTANT(GAP),
        CONSTANT(RESOLVE_SOURCE),   CONSTANT(RESOLVE_SOURCE_TEXT),
        CONSTANT(EVENT_FROM_TRACE), CONSTANT(EVENT_TARGET_IS_CODE),
        CONSTANT(EVENT_SWAPPED),    CONSTANT(FIELD_SIGNED),
    };
    for (size_t i = 0; i < sizeof(constants) / sizeof(*constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", RETREAD_VERSION) == 0;
}

PyMODINIT_FUNC PyInit__native(void); /* NOLINT(bugprone-reserved-identifier): Python chooses the name */

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {{"check_itrace", check_itrace, METH_VARARGS}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "retread._native", "The binding of libretread.",
                                     -1, functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(add_constants(module) && add_type(module, "Session", &session_spec) &&
                    (cursor_type = (PyTypeObject *)add_type(module, "Cursor", &cursor_spec))))
        Py_CLEAR(module);
    return module;
}
