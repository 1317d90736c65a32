/* The call chains and branch stacks that perf gives its scripts. Each entry is a copy of one that is
 * remembered. */
#include "perf_dicts.h"

enum {
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_PREDICTED = 1 << 1,
    BRANCH_IN_TX = 1 << 2,
    BRANCH_ABORT = 1 << 3,
    BRANCH_CYCLES_SHIFT = 4,
    LONGEST_BRANCH_NAME = 511,
};

/* Takes over VALUE. */
static void put(const struct cursor_object *cursor, PyObject *dict, enum key key, PyObject *value)
{
    if (dict && value)
        PyDict_SetItem(dict, cursor->dicts->keys[key], value);
    Py_XDECREF(value);
}

static void put_number(const struct cursor_object *cursor, PyObject *dict, enum key key, uint64_t value)
{
    put(cursor, dict, key, PyLong_FromUnsignedLongLong(value));
}

static PyObject *copy_of(PyObject *dict)
{
    return dict ? PyDict_Copy(dict) : NULL;
}

static void put_text(PyObject *dict, const char *key, PyObject *value)
{
    if (dict && value)
        PyDict_SetItemString(dict, key, value);
    Py_XDECREF(value);
}

static PyObject *make_function(const struct cursor_object *cursor, uint64_t address,
                               const retread_place *place)
{
    PyObject *dict = Py_BuildValue("{sK}", "ip", address);
    if (place->function) {
        put(cursor, dict, KEY_sym,
            Py_BuildValue("{sKsKsKsN}", "start", place->function_start, "end", place->function_end, "binding",
                          place->binding, "name", make_name(place->function)));
        put_text(dict, "sym_off", PyLong_FromUnsignedLongLong(place->function_offset));
    }
    if (place->function && place->source) {
        PyObject *name = make_name(basename(place->source));
        put_text(dict, "sym_srcline",
                 name ? PyUnicode_FromFormat("%U:%llu", name, (unsigned long long)place->line) : NULL);
        Py_XDECREF(name);
    }
    if (place->file)
        put(cursor, dict, KEY_dso, make_name(place->file));
    return dict;
}

static void add_frame(const struct cursor_object *cursor, const retread_frame *frame, PyObject *chain)
{
    struct memo *memo = find_memo(cursor, MEMO_FRAME, cursor->details.thread, frame->address,
                                  frame->cpumode << 1 | frame->with_inlines);
    if (!memo->value) {
        PyObject *functions = PyList_New(0);
        retread_place place = {sizeof(place)};
        for (size_t i = 0; retread_resolve_frame(cursor->cursor, cursor->item, frame, i, 0, &place); i++)
            append(functions, make_function(cursor, frame->address, &place));
        memo->value = checked(functions);
    }
    for (Py_ssize_t i = 0, count = memo->value ? PyList_Size(memo->value) : 0; i < count; i++) {
        PyObject *dict = copy_of(PyList_GetItem(memo->value, i));
        put(cursor, dict, KEY_sym, dict ? copy_of(PyDict_GetItem(dict, cursor->dicts->keys[KEY_sym])) : NULL);
        append(chain, dict);
    }
}

PyObject *perf_frame_list(const struct cursor_object *cursor, const retread_frame *frames, size_t count)
{
    PyObject *chain = PyList_New(0);
    for (size_t i = 0; i < count; i++)
        add_frame(cursor, &frames[i], chain);
    return checked(chain);
}

PyObject *perf_callchain(struct cursor_object *cursor)
{
    const retread_frame *frames;
    size_t count = retread_frames(cursor->cursor, cursor->item, &frames);
    return perf_dicts_prepare(cursor) ? perf_frame_list(cursor, frames, count) : NULL;
}

static PyObject *name_of_end(const retread_place *place)
{
    char text[LONGEST_BRANCH_NAME + 1] = "[unknown]";
    if (place->function && *place->function)
        snprintf(text, sizeof(text), "%s+0x%x", place->function, (unsigned)place->function_offset);
    return make_name(text);
}

/* The models of its entries in brstack and in brstacksym. */
static PyObject *make_branch(const struct cursor_object *cursor, const retread_branch *branch)
{
    retread_place from = {sizeof(from)}, to = {sizeof(to)};
    retread_resolve(cursor->cursor, cursor->item, branch->from, 0, &from);
    retread_resolve(cursor->cursor, cursor->item, branch->to, 0, &to);
    long flags = (long)(branch->flags & ((1 << BRANCH_CYCLES_SHIFT) - 1));
    return Py_BuildValue(
        "{sKsKsNsNsNsNsisNsN}{sNsNssssss}", "from", branch->from, "to", branch->to, "mispred",
        PyBool_FromLong(flags & BRANCH_MISPREDICTED), "predicted", PyBool_FromLong(flags & BRANCH_PREDICTED),
        "in_tx", PyBool_FromLong(flags & BRANCH_IN_TX), "abort", PyBool_FromLong(flags & BRANCH_ABORT),
        "cycles", 0, "from_dsoname", make_name(from.file ? from.file : "[unknown]"), "to_dsoname",
        make_name(to.file ? to.file : "[unknown]"), "from", name_of_end(&from), "to", name_of_end(&to),
        "pred",
        flags & BRANCH_MISPREDICTED ? "M"
        : flags & BRANCH_PREDICTED  ? "P"
                                    : "-",
        "in_tx", flags & BRANCH_IN_TX ? "X" : "-", "abort", flags & BRANCH_ABORT ? "A" : "-");
}

void perf_branch_lists(const struct cursor_object *cursor, PyObject **numbers, PyObject **names)
{
    const retread_details *details = &cursor->details;
    *numbers = PyList_New(0);
    *names = PyList_New(0);
    for (size_t i = 0; i < details->branch_count; i++) {
        const retread_branch *branch = &details->branches[i];
        uint64_t kind =
            MEMO_BRANCH | details->cpumode << 8 | branch->flags % (1 << BRANCH_CYCLES_SHIFT) << 16;
        struct memo *memo = find_memo(cursor, kind, details->thread, branch->from, branch->to);
        if (!memo->value && !(memo->value = make_branch(cursor, branch)))
            break;
        PyObject *entry = copy_of(PyTuple_GetItem(memo->value, 0));
        put_number(cursor, entry, KEY_cycles, (uint16_t)(branch->flags >> BRANCH_CYCLES_SHIFT));
        append(*numbers, entry);
        append(*names, copy_of(PyTuple_GetItem(memo->value, 1)));
    }
}
