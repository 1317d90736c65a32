/*
 * The dictionaries that perf gives its scripts. A script may change them, so each sample gets new ones. They are
 * copies of models, which is several times faster than putting in each key.
 */
#include "binding.h"

#include <linux/perf_event.h>

/* clang-format off */
#define KEYS(KEY) \
    KEY(ev_name) KEY(attr) KEY(sample) KEY(raw_buf) KEY(comm) \
    KEY(dso) KEY(dso_bid) KEY(dso_map_start) KEY(dso_map_end) KEY(symbol) KEY(symoff) \
    KEY(callchain) KEY(brstack) KEY(brstacksym) \
    KEY(id) KEY(stream_id) KEY(pid) KEY(tid) KEY(cpu) KEY(ip) KEY(time) KEY(period) KEY(phys_addr) KEY(addr) \
    KEY(time_enabled) KEY(time_running) KEY(values) KEY(weight) KEY(ins_lat) KEY(transaction) KEY(datasrc) \
    KEY(datasrc_decode) KEY(cpumode) KEY(addr_correlates_sym) \
    KEY(addr_dso) KEY(addr_dso_bid) KEY(addr_dso_map_start) KEY(addr_dso_map_end) KEY(addr_symbol) KEY(addr_symoff) \
    KEY(flags) KEY(flags_disp) KEY(insn_cnt) KEY(cyc_cnt) KEY(iregs) KEY(uregs) KEY(sym) KEY(cycles)
/* clang-format on */
#define KEY_ENUMERATOR(name) KEY_##name,
#define KEY_TEXT(name) #name,

enum key { KEYS(KEY_ENUMERATOR) KEY_COUNT };

enum {
    PERF_ATTR_SIZE = 136, /* in perf 6.12 */
    MEMO_BITS = 16,
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_PREDICTED = 1 << 1,
    BRANCH_IN_TX = 1 << 2,
    BRANCH_ABORT = 1 << 3,
    BRANCH_CYCLES_SHIFT = 4,
    LONGEST_BRANCH_NAME = 511,
};

/* What an object is remembered as. */
enum memo_kind {
    MEMO_NAME = 1,
    MEMO_FILE,
    MEMO_FLAGS,
    MEMO_FRAME,
    MEMO_BRANCH,
};

struct memo {
    uint64_t words[4];
    PyObject *value;
};

/* The values of the sample's dictionary that seldom change from one sample of an event to the next. */
struct settled_values {
    uint64_t id, stream_id, pid, tid, cpu, period, phys_addr, weight, ins_lat, transaction, datasrc, cpumode;
};

struct event_model {
    PyObject *outer, *inner;
    PyObject *no_counters; /* the values of a sample that has read none */
    struct perf_event_attr attr;
    uint64_t flags;
    /* What the two hold now. */
    struct settled_values settled;
    const char *comm, *file;
    uint64_t mapping_start, mapping_end;
};

struct perf_dicts {
    PyObject *keys[KEY_COUNT];
    struct event_model *events;
    size_t event_count;
    struct memo memos[1 << MEMO_BITS]; /* a newcomer takes the place of what has the same hash */
};

void perf_dicts_destroy(struct perf_dicts *dicts)
{
    if (!dicts)
        return;
    for (size_t i = 0; i < KEY_COUNT; i++)
        Py_XDECREF(dicts->keys[i]);
    for (size_t i = 0; i < dicts->event_count; i++) {
        Py_XDECREF(dicts->events[i].outer);
        Py_XDECREF(dicts->events[i].inner);
        Py_XDECREF(dicts->events[i].no_counters);
    }
    for (size_t i = 0; i < 1 << MEMO_BITS; i++)
        Py_XDECREF(dicts->memos[i].value);
    free(dicts->events);
    free(dicts);
}

static bool prepare(struct cursor_object *cursor)
{
    static const char *const texts[] = {KEYS(KEY_TEXT)};
    if (cursor->dicts)
        return true;
    size_t count = 0;
    while (retread_event_at(cursor->cursor, count, &(retread_event){sizeof(retread_event)}))
        count++;
    struct perf_dicts *dicts = calloc(1, sizeof(*dicts));
    bool made = dicts && (dicts->events = calloc(count + 1, sizeof(*dicts->events)));
    for (size_t i = 0; made && i < KEY_COUNT; i++)
        made = (dicts->keys[i] = PyUnicode_InternFromString(texts[i]));
    if (!made) {
        perf_dicts_destroy(dicts);
        return PyErr_NoMemory();
    }
    dicts->event_count = count;
    cursor->dicts = dicts;
    return true;
}

/* The memo for these words, whose value is NULL if it is still to be made. */
static struct memo *find_memo(const struct cursor_object *cursor, uint64_t kind, uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t words[] = {kind, a, b, c}, odd = UINT64_C(0x9e3779b97f4a7c15);
    struct memo *memo = &cursor->dicts->memos[(((kind * odd + a) * odd + b) * odd + c) * odd >> (64 - MEMO_BITS)];
    if (memcmp(memo->words, words, sizeof(words)) != 0) {
        memcpy(memo->words, words, sizeof(words));
        Py_CLEAR(memo->value);
    }
    return memo;
}

static PyObject *shared(PyObject *object)
{
    Py_XINCREF(object);
    return object;
}

/* NAME must last as long as the session. */
static PyObject *lasting_name(const struct cursor_object *cursor, const char *name)
{
    struct memo *memo = find_memo(cursor, MEMO_NAME, (uintptr_t)name, 0, 0);
    return shared(memo->value ? memo->value : (memo->value = make_name(name)));
}

/* Takes over VALUE. If that is NULL, the exception stays for whoever looks last. */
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

static void put_blanks(const struct cursor_object *cursor, PyObject *dict, enum key first, enum key last)
{
    for (enum key key = first; key <= last; key++)
        put_number(cursor, dict, key, 0);
}

static void drop(const struct cursor_object *cursor, PyObject *dict, enum key first, enum key last)
{
    for (enum key key = first; dict && key <= last; key++)
        PyDict_DelItem(dict, cursor->dicts->keys[key]);
}

static PyObject *copy_of(PyObject *dict)
{
    return dict ? PyDict_Copy(dict) : NULL;
}

static void append(PyObject *list, PyObject *value)
{
    if (list && value)
        PyList_Append(list, value);
    Py_XDECREF(value);
}

/* RESULT, unless something has failed on the way to it. */
static PyObject *checked(PyObject *result)
{
    if (PyErr_Occurred())
        Py_CLEAR(result);
    return result;
}

static void put_text(PyObject *dict, const char *key, PyObject *value)
{
    if (dict && value)
        PyDict_SetItemString(dict, key, value);
    Py_XDECREF(value);
}

static PyObject *make_function(const struct cursor_object *cursor, uint64_t address, const retread_place *place)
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
        put_text(dict, "sym_srcline", name ? PyUnicode_FromFormat("%U:%llu", name, (unsigned long long)place->line) : NULL);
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

PyObject *perf_callchain(struct cursor_object *cursor)
{
    const retread_frame *frames;
    PyObject *chain = prepare(cursor) ? PyList_New(0) : NULL;
    for (size_t i = 0, count = chain ? retread_frames(cursor->cursor, cursor->item, &frames) : 0; i < count; i++)
        add_frame(cursor, &frames[i], chain);
    return checked(chain);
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
        PyBool_FromLong(flags & BRANCH_MISPREDICTED), "predicted", PyBool_FromLong(flags & BRANCH_PREDICTED), "in_tx",
        PyBool_FromLong(flags & BRANCH_IN_TX), "abort", PyBool_FromLong(flags & BRANCH_ABORT), "cycles", 0,
        "from_dsoname", make_name(from.file ? from.file : "[unknown]"), "to_dsoname",
        make_name(to.file ? to.file : "[unknown]"), "from", name_of_end(&from), "to", name_of_end(&to), "pred",
        flags & BRANCH_MISPREDICTED ? "M" : flags & BRANCH_PREDICTED ? "P" : "-", "in_tx",
        flags & BRANCH_IN_TX ? "X" : "-", "abort", flags & BRANCH_ABORT ? "A" : "-");
}

static void put_branches(const struct cursor_object *cursor, PyObject *outer)
{
    const retread_details *details = &cursor->details;
    PyObject *numbers = PyList_New(0), *names = PyList_New(0);
    for (size_t i = 0; i < details->branch_count; i++) {
        const retread_branch *branch = &details->branches[i];
        uint64_t kind = MEMO_BRANCH | details->cpumode << 8 | branch->flags % (1 << BRANCH_CYCLES_SHIFT) << 16;
        struct memo *memo = find_memo(cursor, kind, details->thread, branch->from, branch->to);
        if (!memo->value && !(memo->value = make_branch(cursor, branch)))
            break;
        PyObject *entry = copy_of(PyTuple_GetItem(memo->value, 0));
        put_number(cursor, entry, KEY_cycles, (uint16_t)(branch->flags >> BRANCH_CYCLES_SHIFT));
        append(numbers, entry);
        append(names, copy_of(PyTuple_GetItem(memo->value, 1)));
    }
    put(cursor, outer, KEY_brstack, numbers);
    put(cursor, outer, KEY_brstacksym, names);
}

/* FIRST is KEY_dso or KEY_addr_dso, each of which the other three follow. */
static void put_file(const struct cursor_object *cursor, PyObject *dict, enum key first, const retread_place *place)
{
    struct memo *memo = find_memo(cursor, MEMO_FILE, (uintptr_t)place->file, (uintptr_t)place->build_id, 0);
    put(cursor, dict, first + 1, shared(memo->value ? memo->value : (memo->value = make_build_id(place))));
    put(cursor, dict, first, lasting_name(cursor, place->file));
    put_number(cursor, dict, first + 2, place->mapping_start);
    put_number(cursor, dict, first + 3, place->mapping_end);
}

/* The keys from FIRST on are there already, and those without a value are taken out. */
static void put_function(const struct cursor_object *cursor, PyObject *dict, enum key first, const retread_place *place)
{
    if (place->function) {
        put(cursor, dict, first + 4, lasting_name(cursor, place->function));
        put_number(cursor, dict, first + 5, place->function_offset);
    } else {
        drop(cursor, dict, place->file ? first + 4 : first, first + 5);
    }
}

static void make_model(const struct cursor_object *cursor, struct event_model *model)
{
    retread_event event = {sizeof(event)};
    retread_event_at(cursor->cursor, (size_t)cursor->details.event, &event);
    char attr[PERF_ATTR_SIZE > sizeof(model->attr) ? PERF_ATTR_SIZE : sizeof(model->attr)] = {0};
    memcpy(attr, event.attr, event.attr_size < sizeof(attr) ? event.attr_size : sizeof(attr));
    if (event.flags & RETREAD_EVENT_FROM_TRACE)
        memcpy(attr + offsetof(struct perf_event_attr, size), &(uint32_t){PERF_ATTR_SIZE}, sizeof(uint32_t));
    memcpy(&model->attr, attr, sizeof(model->attr));
    model->flags = event.flags;
    put_blanks(cursor, model->outer = PyDict_New(), KEY_ev_name, KEY_brstacksym);
    put(cursor, model->outer, KEY_ev_name, make_name(event.name));
    put(cursor, model->outer, KEY_attr, PyBytes_FromStringAndSize(attr, PERF_ATTR_SIZE));
    put(cursor, model->outer, KEY_raw_buf, PyBytes_FromString(""));

    PyObject *inner = model->inner = PyDict_New();
    put_blanks(cursor, inner, KEY_id, KEY_addr);
    if (model->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        put_number(cursor, inner, KEY_time_enabled, 0);
    if (model->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        put_number(cursor, inner, KEY_time_running, 0);
    put_blanks(cursor, inner, KEY_values, KEY_cpumode);
    put(cursor, inner, KEY_datasrc_decode, make_name(retread_item_words(cursor->cursor, cursor->item, RETREAD_WORDS_DATA_SOURCE)));
    put_number(cursor, inner, KEY_datasrc, model->settled.datasrc = cursor->details.data_source);
    if (event.flags & RETREAD_EVENT_TARGET_IS_CODE) {
        put(cursor, inner, KEY_addr_correlates_sym, PyBool_FromLong(1));
        put_blanks(cursor, inner, KEY_addr_dso, KEY_addr_symoff);
    }
}

/* perf gives the largest number for what a recorded sample lacks. */
static uint64_t if_recorded(const struct event_model *model, uint64_t fields, uint64_t value)
{
    return (model->flags & RETREAD_EVENT_FROM_TRACE) || (model->attr.sample_type & fields) || value ? value : UINT64_MAX;
}

#define SETTLE(key, value) \
    if (model->settled.key != (value)) \
    put_number(cursor, model->inner, KEY_##key, model->settled.key = (value))

static void settle_numbers(const struct cursor_object *cursor, struct event_model *model)
{
    const retread_item *item = cursor->item;
    const retread_details *details = &cursor->details;
    SETTLE(id, if_recorded(model, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, details->id));
    SETTLE(stream_id, if_recorded(model, PERF_SAMPLE_STREAM_ID, details->stream_id));
    SETTLE(pid, (uint32_t)item->pid);
    SETTLE(tid, (uint32_t)item->tid);
    SETTLE(cpu, (uint32_t)item->cpu);
    SETTLE(period, item->period);
    SETTLE(phys_addr, details->physical_address);
    SETTLE(weight, details->weight);
    SETTLE(ins_lat, details->instruction_latency);
    SETTLE(transaction, details->transaction);
    SETTLE(cpumode, details->cpumode);
    if (model->settled.datasrc != details->data_source)
        put(cursor, model->inner, KEY_datasrc_decode,
            make_name(retread_item_words(cursor->cursor, item, RETREAD_WORDS_DATA_SOURCE)));
    SETTLE(datasrc, details->data_source);
}

/* Takes the next word of what the sample has read, if the format has it. */
static uint64_t next_word(const uint8_t **next, const uint8_t *end, bool is_there)
{
    uint64_t word = 0;
    if (is_there && *next != end) {
        memcpy(&word, *next, sizeof(word));
        *next += sizeof(word);
    }
    return word;
}

/* Each counter is (id, value), and with PERF_FORMAT_LOST has a third member. The times go in INNER. */
static PyObject *read_counters(const struct cursor_object *cursor, const struct event_model *model, PyObject *inner)
{
    const uint64_t format = model->attr.read_format;
    const uint8_t *next = cursor->details.counters, *end = next ? next + cursor->details.counters_size : NULL;
    PyObject *values = PyList_New(0);
    uint64_t first = next_word(&next, end, true);
    uint64_t enabled = next_word(&next, end, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
    uint64_t running = next_word(&next, end, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    if (enabled)
        put_number(cursor, inner, KEY_time_enabled, enabled);
    if (running)
        put_number(cursor, inner, KEY_time_running, running);
    for (uint64_t left = format & PERF_FORMAT_GROUP ? first : 1; left; left--) {
        uint64_t value = format & PERF_FORMAT_GROUP ? next_word(&next, end, true) : first;
        uint64_t id = next_word(&next, end, format & PERF_FORMAT_ID);
        PyObject *numbers[] = {PyLong_FromUnsignedLongLong(id), PyLong_FromUnsignedLongLong(value),
                               PyLong_FromUnsignedLongLong(next_word(&next, end, format & PERF_FORMAT_LOST))};
        if (numbers[0] && numbers[1] && numbers[2])
            append(values, PyTuple_Pack(format & PERF_FORMAT_LOST ? 3 : 2, numbers[0], numbers[1], numbers[2]));
        for (size_t i = 0; i < 3; i++)
            Py_XDECREF(numbers[i]);
    }
    return values;
}

static void put_flags(const struct cursor_object *cursor, PyObject *inner, enum key key, uint64_t words)
{
    struct memo *memo = find_memo(cursor, MEMO_FLAGS, cursor->item->flags, words, 0);
    if (!memo->value)
        memo->value = make_name(retread_item_words(cursor->cursor, cursor->item, words));
    put(cursor, inner, key, shared(memo->value));
}

static PyObject *make_inner(const struct cursor_object *cursor, struct event_model *model)
{
    const retread_item *item = cursor->item;
    settle_numbers(cursor, model);
    PyObject *inner = copy_of(model->inner);
    put_number(cursor, inner, KEY_ip, item->address);
    put_number(cursor, inner, KEY_time, if_recorded(model, PERF_SAMPLE_TIME, item->time));
    if (item->target)
        put_number(cursor, inner, KEY_addr, item->target);
    if (!cursor->details.counters_size && !model->no_counters)
        model->no_counters = read_counters(cursor, model, inner);
    put(cursor, inner, KEY_values,
        cursor->details.counters_size || !model->no_counters ? read_counters(cursor, model, inner)
                                                             : PyList_GetSlice(model->no_counters, 0, 1));
    if (model->flags & RETREAD_EVENT_TARGET_IS_CODE) {
        retread_place place = {sizeof(place)};
        retread_resolve(cursor->cursor, item, item->target, 0, &place);
        if (place.file)
            put_file(cursor, inner, KEY_addr_dso, &place);
        put_function(cursor, inner, KEY_addr_dso, &place);
    }
    if (item->flags) {
        put_flags(cursor, inner, KEY_flags, RETREAD_WORDS_FLAG_LETTERS);
        put_flags(cursor, inner, KEY_flags_disp, RETREAD_WORDS_FLAGS);
    }
    if (cursor->details.instructions && cursor->details.cycles) {
        put_number(cursor, inner, KEY_insn_cnt, cursor->details.instructions);
        put_number(cursor, inner, KEY_cyc_cnt, cursor->details.cycles);
    }
    return inner;
}

static void put_registers(const struct cursor_object *cursor, PyObject *outer, enum key key, uint64_t words)
{
    const char *text = retread_item_words(cursor->cursor, cursor->item, words);
    put(cursor, outer, key, make_name(text ? text : ""));
}

static void settle_names(const struct cursor_object *cursor, struct event_model *model, const retread_place *place)
{
    if (model->comm != cursor->item->comm)
        put(cursor, model->outer, KEY_comm, lasting_name(cursor, model->comm = cursor->item->comm));
    if (!place->file ||
        (model->file == place->file && model->mapping_start == place->mapping_start && model->mapping_end == place->mapping_end))
        return;
    model->file = place->file;
    model->mapping_start = place->mapping_start;
    model->mapping_end = place->mapping_end;
    put_file(cursor, model->outer, KEY_dso, place);
}

PyObject *perf_sample_dict(struct cursor_object *cursor, PyObject *callchain)
{
    const retread_details *details = &cursor->details;
    if (!prepare(cursor))
        return NULL;
    struct event_model *model = &cursor->dicts->events[details->event];
    if (!model->outer)
        make_model(cursor, model);
    retread_place place = {sizeof(place)};
    retread_resolve_frame(cursor->cursor, cursor->item,
                          &(retread_frame){cursor->item->address, (uint32_t)details->cpumode}, 0, 0, &place);
    settle_names(cursor, model, &place);

    PyObject *outer = copy_of(model->outer);
    put(cursor, outer, KEY_sample, make_inner(cursor, model));
    if (details->raw_size)
        put(cursor, outer, KEY_raw_buf, PyBytes_FromStringAndSize((const char *)details->raw, (Py_ssize_t)details->raw_size));
    put_function(cursor, outer, KEY_dso, &place);
    put(cursor, outer, KEY_callchain, callchain == Py_None ? perf_callchain(cursor) : shared(callchain));
    put_branches(cursor, outer);
    if (model->attr.sample_type & PERF_SAMPLE_REGS_INTR)
        put_registers(cursor, outer, KEY_iregs, RETREAD_WORDS_INTERRUPT_REGISTERS);
    if (model->attr.sample_type & PERF_SAMPLE_REGS_USER)
        put_registers(cursor, outer, KEY_uregs, RETREAD_WORDS_USER_REGISTERS);
    return checked(outer);
}
