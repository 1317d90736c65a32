#include "fields/choice.h"

#include <stdlib.h>
#include <string.h>

static const char *const field_names[FIELD_COUNT] = {
    [FIELD_COMM] = "comm",
    [FIELD_TID] = "tid",
    [FIELD_PID] = "pid",
    [FIELD_TIME] = "time",
    [FIELD_CPU] = "cpu",
    [FIELD_MISC] = "misc",
    [FIELD_TOD] = "tod",
    [FIELD_MACHINE_PID] = "machine_pid",
    [FIELD_VCPU] = "vcpu",
    [FIELD_PERIOD] = "period",
    [FIELD_EVENT] = "event",
    [FIELD_FLAGS] = "flags",
    [FIELD_CALLINDENT] = "callindent",
    [FIELD_TRACE] = "trace",
    [FIELD_SYNTH] = "synth",
    [FIELD_ADDR] = "addr",
    [FIELD_DATA_SRC] = "data_src",
    [FIELD_WEIGHT] = "weight",
    [FIELD_INS_LAT] = "ins_lat",
    [FIELD_RETIRE_LAT] = "retire_lat",
    [FIELD_CGROUP] = "cgroup",
    [FIELD_IP] = "ip",
    [FIELD_SYM] = "sym",
    [FIELD_SYMOFF] = "symoff",
    [FIELD_DSO] = "dso",
    [FIELD_DSOFF] = "dsoff",
    [FIELD_SRCLINE] = "srcline",
    [FIELD_SRCCODE] = "srccode",
    [FIELD_IREGS] = "iregs",
    [FIELD_UREGS] = "uregs",
    [FIELD_BRSTACK] = "brstack",
    [FIELD_BRSTACKSYM] = "brstacksym",
    [FIELD_BRSTACKOFF] = "brstackoff",
    [FIELD_BRSTACKINSN] = "brstackinsn",
    [FIELD_BRSTACKINSNLEN] = "brstackinsnlen",
    [FIELD_BRSTACKDISASM] = "brstackdisasm",
    [FIELD_BRCNTR] = "brcntr",
    [FIELD_BPF_OUTPUT] = "bpf-output",
    [FIELD_INSNLEN] = "insnlen",
    [FIELD_INSN] = "insn",
    [FIELD_DISASM] = "disasm",
    [FIELD_PHYS_ADDR] = "phys_addr",
    [FIELD_DATA_PAGE_SIZE] = "data_page_size",
    [FIELD_CODE_PAGE_SIZE] = "code_page_size",
    [FIELD_IPC] = "ipc",
};

#define IDENTITY (FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT))
#define LOCATION (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO))
#define COUNTER (IDENTITY | LOCATION | FIELD(PERIOD))
#define MEMORY                                                                                               \
    (FIELD(ADDR) | FIELD(DATA_SRC) | FIELD(WEIGHT) | FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) |              \
     FIELD(CODE_PAGE_SIZE) | FIELD(INS_LAT) | FIELD(RETIRE_LAT))
#define PAYLOAD (FIELD(TRACE) | FIELD(BPF_OUTPUT))

static const struct {
    const char *name;
    const char *prefix; /* in -F, or NULL */
    field_set defaults, invalid;
} classes[CLASS_COUNT] = {
    [CLASS_HARDWARE] = {"hardware", "hw", COUNTER, PAYLOAD},
    [CLASS_SOFTWARE] = {"software", "sw", COUNTER | FIELD(BPF_OUTPUT), FIELD(TRACE)},
    [CLASS_TRACEPOINT] = {"tracepoint", "trace", IDENTITY | FIELD(TRACE), 0},
    [CLASS_CACHE] = {"hardware-cache", NULL, COUNTER, PAYLOAD},
    [CLASS_RAW] = {"raw", "raw", COUNTER | MEMORY, PAYLOAD},
    [CLASS_BREAKPOINT] = {"breakpoint", "break", COUNTER, PAYLOAD},
    [CLASS_SYNTH] = {"synthesized", "synth", IDENTITY | LOCATION | FIELD(SYNTH), PAYLOAD},
    [CLASS_OTHER] = {"other", NULL, COUNTER, PAYLOAD},
};

const char *field_name(enum field field)
{
    return field_names[field];
}

const char *event_class_name(enum event_class group)
{
    return classes[group].name;
}

enum event_class event_class_of(const struct event *event)
{
    if (event->attr.type <= CLASS_BREAKPOINT)
        return (enum event_class)event->attr.type;
    return event->attr.type == PERF_TYPE_SYNTH ? CLASS_SYNTH : CLASS_OTHER;
}

struct field_choice field_choice_default(void (*warn)(const char *message))
{
    struct field_choice choice = {.warn = warn};
    for (size_t i = 0; i < CLASS_COUNT; i++)
        choice.classes[i].shown = classes[i].defaults;
    return choice;
}

field_set field_choice_union(const struct field_choice *choice)
{
    field_set all = choice->flags ? FIELD(FLAGS) : 0;
    for (size_t i = 0; i < CLASS_COUNT; i++)
        all |= choice->classes[i].shown;
    return all;
}

static bool is_word(const char *word, const char *text, size_t length)
{
    return word && strlen(word) == length && memcmp(word, text, length) == 0;
}

/* What the list of one -F option asks for. */
struct field_list {
    field_set added, removed;
    bool replaces; /* it starts from nothing, not from the fields so far */
};

static struct error *add_to_list(struct field_list *list, const char *name, size_t length, bool remove)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        if (!is_word(field_names[field], name, length))
            continue;
        field_set bit = (field_set)1 << field;
        list->added = remove ? list->added & ~bit : list->added | bit;
        list->removed = remove ? list->removed | bit : list->removed & ~bit;
        return NULL;
    }
    if (is_word("metric", name, length))
        return remove ? NULL : error_new(ERROR_UNSUPPORTED, "perf's field 'metric' is not supported");
    return error_advise(error_new(ERROR_UNSUPPORTED, "Invalid field requested: '%.*s'", (int)length, name),
                        "'retread script --help' lists the fields");
}

static struct error *parse_list(const char *text, struct field_list *list)
{
    /* As in perf, the dash in "bpf-output" also keeps the fields so far. */
    *list = (struct field_list){.replaces = !strpbrk(text, "+-")};
    bool any_signed = false, any_plain = false;
    for (text += strspn(text, ","); *text; text += strspn(text, ",")) {
        bool remove = *text == '-', has_sign = remove || *text == '+';
        any_signed |= has_sign;
        any_plain |= !has_sign;
        if (any_signed && any_plain)
            return error_new(ERROR_USAGE, "Cannot mix +-field with overridden fields");
        text += has_sign;
        size_t length = strcspn(text, ",");
        struct error *error = add_to_list(list, text, length, remove);
        if (error)
            return error;
        text += length;
    }
    return NULL;
}

static void warn_of_override(const struct field_choice *choice, const char *class_name)
{
    char *message = xasprintf("Overriding previous field request for %s events.", class_name);
    choice->warn(message);
    free(message);
}

static void apply_to_all(struct field_choice *choice, const struct field_list *list)
{
    bool overrides = false;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct class_fields *group = &choice->classes[i];
        field_set added = list->added & ~classes[i].invalid, removed = list->removed & ~classes[i].invalid;
        if (!list->replaces && !added && !removed)
            continue;
        overrides |= list->replaces && group->chosen;
        group->shown = ((list->replaces ? 0 : group->shown) | added) & ~removed;
        group->demanded = (group->demanded | added) & ~removed;
        group->removed = (group->removed | removed) & ~added;
        group->chosen = true;
        group->hidden = false;
    }
    if (overrides)
        warn_of_override(choice, "all");
}

static struct error *apply_to_class(struct field_choice *choice, enum event_class index,
                                    const struct field_list *list)
{
    struct class_fields *group = &choice->classes[index];
    field_set named = list->added | list->removed, invalid = named & classes[index].invalid;
    if (invalid)
        return error_new(ERROR_USAGE, "'%s' not valid for %s events.", field_names[__builtin_ctzll(invalid)],
                         classes[index].name);
    if (group->chosen)
        warn_of_override(choice, classes[index].name);
    if (!list->replaces && !named)
        return NULL;
    group->shown = ((list->replaces ? 0 : group->shown) | list->added) & ~list->removed;
    group->chosen = true;
    group->hidden = !named;
    return NULL;
}

struct error *field_choice_apply(struct field_choice *choice, const char *option)
{
    if (!*option)
        return error_new(ERROR_USAGE, "Cannot set fields to 'none' for all event types.");
    const char *colon = strchr(option, ':');
    struct field_list list;
    struct error *error = parse_list(colon ? colon + 1 : option, &list);
    if (error)
        return error;
    if ((list.added | list.removed) & FIELD(FLAGS))
        choice->flags = list.added & FIELD(FLAGS);
    list.added &= ~FIELD(FLAGS);
    list.removed &= ~FIELD(FLAGS);

    if (!colon) {
        apply_to_all(choice, &list);
        return NULL;
    }
    for (enum event_class group = 0; group < CLASS_COUNT; group++)
        if (is_word(classes[group].prefix, option, (size_t)(colon - option)))
            return apply_to_class(choice, group, &list);
    return error_advise(error_new(ERROR_USAGE, "Invalid event type in field string '%s'", option),
                        "the types are hw, sw, trace, raw, break and synth");
}
