/*
 * The dictionary that perf gives a script for each sample. Making and freeing one costs more than most
 * handlers do. So if the script has neither kept nor changed the last, that is given again with the values
 * that differ.
 */
#include "perf_dicts.h"

#include <linux/perf_event.h>

enum {
    PERF_ATTR_SIZE = 136, /* in perf 6.12 */
    /* Which keys there are depends on what is known of two addresses, on the flags, the cycles and the parts.
     */
    PLACE_SHAPES = 3,
    SHAPES = PLACE_SHAPES * PLACE_SHAPES * 2 * 2 * 2,
};

/* A dictionary, with what it held when it was last handed over. It always gets the same keys. */
struct kept_dict {
    PyObject *dict;
    PyObject *const *keys;
    uint8_t order[KEY_COUNT];
    Py_ssize_t count;
    PyObject *values[KEY_COUNT];
    uint64_t sources[KEY_COUNT]; /* what each was made from */
};

struct sample_dicts {
    struct kept_dict outer, inner;
};

struct event_dicts {
    retread_event event;
    union {
        struct perf_event_attr attr;
        char attr_bytes[PERF_ATTR_SIZE];
    };
    PyObject *no_counter; /* what `values` holds for a sample that has read none */
    struct sample_dicts *shapes[SHAPES];
};

static void free_kept(struct kept_dict *kept)
{
    Py_XDECREF(kept->dict);
    for (size_t i = 0; i < KEY_COUNT; i++)
        Py_XDECREF(kept->values[i]);
}

static void free_event(struct event_dicts *event)
{
    Py_XDECREF(event->no_counter);
    for (size_t i = 0; i < SHAPES; i++) {
        if (event->shapes[i]) {
            free_kept(&event->shapes[i]->outer);
            free_kept(&event->shapes[i]->inner);
        }
        free(event->shapes[i]);
    }
}

void perf_dicts_destroy(struct perf_dicts *dicts)
{
    if (!dicts)
        return;
    for (size_t i = 0; i < KEY_COUNT; i++)
        Py_XDECREF(dicts->keys[i]);
    for (size_t i = 0; i < dicts->event_count; i++)
        free_event(&dicts->events[i]);
    for (size_t i = 0; i < 1 << MEMO_BITS; i++)
        Py_XDECREF(dicts->memos[i].value);
    free(dicts->events);
    free(dicts);
}

static void describe_event(retread_cursor *cursor, size_t index, struct event_dicts *dicts)
{
    retread_event *event = &dicts->event;
    event->size = sizeof(*event);
    retread_event_at(cursor, index, event);
    memcpy(dicts->attr_bytes, event->attr,
           event->attr_size < PERF_ATTR_SIZE ? event->attr_size : PERF_ATTR_SIZE);
    if (event->flags & RETREAD_EVENT_FROM_TRACE)
        dicts->attr.size = PERF_ATTR_SIZE;
}

#define KEY_TEXT(name) #name,

bool perf_dicts_prepare(struct cursor_object *cursor)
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
    for (; dicts->event_count < count; dicts->event_count++)
        describe_event(cursor->cursor, dicts->event_count, &dicts->events[dicts->event_count]);
    cursor->dicts = dicts;
    return true;
}

/* OWNERS is how many references there are to it if the script has none. */
static bool is_untouched(const struct kept_dict *kept, Py_ssize_t owners)
{
    if (!kept->dict || Py_REFCNT(kept->dict) != owners || PyDict_Size(kept->dict) != kept->count)
        return false;
    PyObject *key, *value;
    for (Py_ssize_t i = 0, position = 0; i < kept->count; i++)
        if (!PyDict_Next(kept->dict, &position, &key, &value) || key != kept->keys[kept->order[i]] ||
            value != kept->values[kept->order[i]])
            return false;
    return true;
}

static bool renew(struct kept_dict *kept, PyObject *const *keys)
{
    PyObject *old = kept->dict;
    kept->dict = PyDict_New();
    kept->keys = keys;
    Py_XDECREF(old);
    for (Py_ssize_t i = 0; kept->dict && i < kept->count; i++)
        PyDict_SetItem(kept->dict, keys[kept->order[i]], kept->values[kept->order[i]]);
    return kept->dict;
}

/* Takes over VALUE, which was made from SOURCE. */
static void put(struct kept_dict *kept, enum key key, uint64_t source, PyObject *value)
{
    if (!value)
        return;
    PyObject *old = kept->values[key];
    if (!old)
        kept->order[kept->count++] = (uint8_t)key;
    kept->values[key] = value;
    kept->sources[key] = source;
    PyDict_SetItem(kept->dict, kept->keys[key], value);
    Py_XDECREF(old);
}

static bool is_stale(const struct kept_dict *kept, enum key key, uint64_t source)
{
    return kept->sources[key] != source || !kept->values[key];
}

/* VALUE is worked out only if SOURCE, a number or a pointer, is not what it was. */
#define UPDATE(kept, key, source, value)                                                                     \
    (is_stale(kept, key, (uintptr_t)(source)) ? put(kept, key, (uintptr_t)(source), value) : (void)0)

static void put_number(struct kept_dict *kept, enum key key, uint64_t number)
{
    if (is_stale(kept, key, number))
        put(kept, key, number, PyLong_FromUnsignedLongLong(number));
}

/* NAME must last as long as the session. */
static void put_name(const struct cursor_object *cursor, struct kept_dict *kept, enum key key,
                     const char *name)
{
    if (!is_stale(kept, key, (uintptr_t)name))
        return;
    struct memo *memo = find_memo(cursor, MEMO_NAME, (uintptr_t)name, 0, 0);
    put(kept, key, (uintptr_t)name, shared(memo->value ? memo->value : (memo->value = make_name(name))));
}

/* Puts a list that has nothing, or ONLY if that is not NULL. */
static void put_short_list(struct kept_dict *kept, enum key key, PyObject *only)
{
    PyObject *list = kept->values[key];
    if (list && Py_REFCNT(list) == 2 && Py_SIZE(list) == (only != NULL) &&
        (!only || PyList_GetItem(list, 0) == only))
        return;
    append(list = PyList_New(0), shared(only));
    put(kept, key, 0, list);
}

static PyObject *make_words(const struct cursor_object *cursor, uint64_t which)
{
    const char *text = retread_item_words(cursor->cursor, cursor->item, which);
    return make_name(text ? text : "");
}

static PyObject *flag_words(const struct cursor_object *cursor, uint64_t which)
{
    struct memo *memo = find_memo(cursor, MEMO_FLAGS, cursor->item->flags, which, 0);
    return shared(memo->value ? memo->value : (memo->value = make_words(cursor, which)));
}

/* FIRST is KEY_dso or KEY_addr_dso, each of which five more follow. */
static void put_place(const struct cursor_object *cursor, struct kept_dict *kept, enum key first,
                      const retread_place *place)
{
    if (!place->file)
        return;
    put_name(cursor, kept, first, place->file);
    UPDATE(kept, first + 1, place->build_id, make_build_id(place));
    put_number(kept, first + 2, place->mapping_start);
    put_number(kept, first + 3, place->mapping_end);
    if (!place->function)
        return;
    put_name(cursor, kept, first + 4, place->function);
    put_number(kept, first + 5, place->function_offset);
}

/* perf gives the largest number for what a recorded sample lacks. */
static uint64_t if_recorded(const struct event_dicts *event, uint64_t fields, uint64_t value)
{
    bool is_there =
        value || (event->event.flags & RETREAD_EVENT_FROM_TRACE) || (event->attr.sample_type & fields);
    return is_there ? value : UINT64_MAX;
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

/* It has a third member only with PERF_FORMAT_LOST. */
static PyObject *make_counter(uint64_t format, unsigned long long id, unsigned long long value,
                              unsigned long long lost)
{
    return Py_BuildValue(format & PERF_FORMAT_LOST ? "KKK" : "KK", id, value, lost);
}

static void put_counters(const struct cursor_object *cursor, struct event_dicts *event,
                         struct kept_dict *inner)
{
    const uint64_t format = event->attr.read_format;
    const uint8_t *next = cursor->details.counters, *end = next ? next + cursor->details.counters_size : NULL;
    uint64_t first = next_word(&next, end, true);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        put_number(inner, KEY_time_enabled, next_word(&next, end, true));
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        put_number(inner, KEY_time_running, next_word(&next, end, true));
    if (!cursor->details.counters_size) {
        if (!event->no_counter && !(format & PERF_FORMAT_GROUP))
            event->no_counter = make_counter(format, 0, 0, 0);
        put_short_list(inner, KEY_values, event->no_counter);
        return;
    }
    PyObject *values = PyList_New(0);
    for (uint64_t left = format & PERF_FORMAT_GROUP ? first : 1; left; left--) {
        uint64_t value = format & PERF_FORMAT_GROUP ? next_word(&next, end, true) : first;
        uint64_t id = next_word(&next, end, format & PERF_FORMAT_ID);
        append(values, make_counter(format, id, value, next_word(&next, end, format & PERF_FORMAT_LOST)));
    }
    put(inner, KEY_values, 0, values);
}

static bool has_ipc(const retread_details *details)
{
    return details->instructions && details->cycles;
}

static void fill_inner(const struct cursor_object *cursor, struct event_dicts *event, struct kept_dict *inner,
                       const retread_place *target)
{
    const retread_item *item = cursor->item;
    const retread_details *details = &cursor->details;
    put_number(inner, KEY_id, if_recorded(event, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, details->id));
    put_number(inner, KEY_stream_id, if_recorded(event, PERF_SAMPLE_STREAM_ID, details->stream_id));
    put_number(inner, KEY_pid, (uint32_t)item->pid);
    put_number(inner, KEY_tid, (uint32_t)item->tid);
    put_number(inner, KEY_cpu, (uint32_t)item->cpu);
    put_number(inner, KEY_ip, item->address);
    put_number(inner, KEY_time, if_recorded(event, PERF_SAMPLE_TIME, item->time));
    put_number(inner, KEY_period, item->period);
    put_number(inner, KEY_phys_addr, details->physical_address);
    put_number(inner, KEY_addr, item->target);
    put_counters(cursor, event, inner);
    put_number(inner, KEY_weight, details->weight);
    put_number(inner, KEY_ins_lat, details->instruction_latency);
    put_number(inner, KEY_transaction, details->transaction);
    if (is_stale(inner, KEY_datasrc, details->data_source)) {
        put_number(inner, KEY_datasrc, details->data_source);
        put(inner, KEY_datasrc_decode, 0, make_words(cursor, RETREAD_WORDS_DATA_SOURCE));
    }
    put_number(inner, KEY_cpumode, details->cpumode);
    if (event->event.flags & RETREAD_EVENT_TARGET_IS_CODE)
        UPDATE(inner, KEY_addr_correlates_sym, 0, PyBool_FromLong(1));
    put_place(cursor, inner, KEY_addr_dso, target);
    if (item->flags && is_stale(inner, KEY_flags, item->flags)) {
        put(inner, KEY_flags, item->flags, flag_words(cursor, RETREAD_WORDS_FLAG_LETTERS));
        put(inner, KEY_flags_disp, 0, flag_words(cursor, RETREAD_WORDS_FLAGS));
    }
    if (has_ipc(details)) {
        put_number(inner, KEY_insn_cnt, details->instructions);
        put_number(inner, KEY_cyc_cnt, details->cycles);
    }
}

static void put_call_chain(struct cursor_object *cursor, struct kept_dict *outer, PyObject *callchain)
{
    const retread_frame *frames;
    size_t count = callchain == Py_None ? retread_frames(cursor->cursor, cursor->item, &frames) : 0;
    if (callchain != Py_None || count)
        put(outer, KEY_callchain, 0, count ? perf_frame_list(cursor, frames, count) : shared(callchain));
    else
        put_short_list(outer, KEY_callchain, NULL);
}

static void put_branches(const struct cursor_object *cursor, struct kept_dict *outer)
{
    if (!cursor->details.branch_count) {
        put_short_list(outer, KEY_brstack, NULL);
        put_short_list(outer, KEY_brstacksym, NULL);
        return;
    }
    PyObject *numbers, *names;
    perf_branch_lists(cursor, &numbers, &names);
    put(outer, KEY_brstack, 0, numbers);
    put(outer, KEY_brstacksym, 0, names);
}

static void fill_outer(struct cursor_object *cursor, const struct event_dicts *event,
                       struct sample_dicts *dicts, const retread_place *place, PyObject *callchain,
                       unsigned long parts)
{
    const retread_details *details = &cursor->details;
    struct kept_dict *outer = &dicts->outer;
    UPDATE(outer, KEY_ev_name, 0, make_name(event->event.name));
    UPDATE(outer, KEY_attr, 0, PyBytes_FromStringAndSize(event->attr_bytes, PERF_ATTR_SIZE));
    if (parts & PART_SAMPLE)
        UPDATE(outer, KEY_sample, dicts->inner.dict, shared(dicts->inner.dict));
    if (details->raw_size || is_stale(outer, KEY_raw_buf, 0))
        put(outer, KEY_raw_buf, details->raw_size,
            PyBytes_FromStringAndSize((const char *)details->raw, (Py_ssize_t)details->raw_size));
    put_name(cursor, outer, KEY_comm, cursor->item->comm);
    put_place(cursor, outer, KEY_dso, place);
    if (parts & PART_CALLCHAIN)
        put_call_chain(cursor, outer, callchain);
    if (parts & PART_BRANCHES)
        put_branches(cursor, outer);
    if (!(parts & PART_REGISTERS))
        return;
    if (event->attr.sample_type & PERF_SAMPLE_REGS_INTR)
        put(outer, KEY_iregs, 0, make_words(cursor, RETREAD_WORDS_INTERRUPT_REGISTERS));
    if (event->attr.sample_type & PERF_SAMPLE_REGS_USER)
        put(outer, KEY_uregs, 0, make_words(cursor, RETREAD_WORDS_USER_REGISTERS));
}

static size_t shape_of(const retread_place *place)
{
    return (size_t)(place->file != NULL) + (place->function != NULL);
}

/* The inner one is held by its own record, by the outer one and by that one's record. */
static bool can_reuse(const struct sample_dicts *dicts, unsigned long parts)
{
    const struct kept_dict *outer = &dicts->outer;
    return (parts == WHOLE_DICT ? is_untouched(outer, 1) : outer->dict && Py_REFCNT(outer->dict) == 1) &&
           (!(parts & PART_SAMPLE) || is_untouched(&dicts->inner, 3));
}

PyObject *perf_sample_dict(struct cursor_object *cursor, PyObject *callchain, unsigned long parts)
{
    const retread_item *item = cursor->item;
    if (!perf_dicts_prepare(cursor))
        return NULL;
    struct event_dicts *event = &cursor->dicts->events[cursor->details.event];
    retread_place place, target;
    place.size = target.size = sizeof(place);
    target.file = target.function = NULL;
    retread_resolve_frame(cursor->cursor, item,
                          &(retread_frame){item->address, (uint32_t)cursor->details.cpumode}, 0, 0, &place);
    if ((event->event.flags & RETREAD_EVENT_TARGET_IS_CODE) && (parts & PART_SAMPLE))
        retread_resolve(cursor->cursor, item, item->target, 0, &target);

    size_t shape = ((shape_of(&place) * PLACE_SHAPES + shape_of(&target)) * 2 + !item->flags) * 2 +
                   has_ipc(&cursor->details);
    shape = shape * 2 + (parts == WHOLE_DICT);
    if (!event->shapes[shape] && !(event->shapes[shape] = calloc(1, sizeof(struct sample_dicts))))
        return PyErr_NoMemory();
    struct sample_dicts *dicts = event->shapes[shape];
    if (!can_reuse(dicts, parts) &&
        !(renew(&dicts->outer, cursor->dicts->keys) && renew(&dicts->inner, cursor->dicts->keys)))
        return NULL;
    if (parts & PART_SAMPLE)
        fill_inner(cursor, event, &dicts->inner, &target);
    fill_outer(cursor, event, dicts, &place, callchain, parts);
    return checked(shared(dicts->outer.dict));
}
