/* The fields of a line: their names, the -F option, and what each kind of event prints by default. */
#pragma once

#include "perfdata/recording.h"

/* A set of FIELD() bits. */
typedef uint64_t field_set;

#define FIELD(name) ((field_set)1 << FIELD_##name)

enum field {
    FIELD_COMM,
    FIELD_TID,
    FIELD_PID,
    FIELD_TIME,
    FIELD_CPU,
    FIELD_MISC,
    FIELD_TOD,
    FIELD_MACHINE_PID,
    FIELD_VCPU,
    FIELD_PERIOD,
    FIELD_EVENT,
    FIELD_FLAGS,
    FIELD_CALLINDENT,
    FIELD_TRACE,
    FIELD_SYNTH,
    FIELD_ADDR,
    FIELD_DATA_SRC,
    FIELD_WEIGHT,
    FIELD_INS_LAT,
    FIELD_RETIRE_LAT,
    FIELD_CGROUP,
    FIELD_IP,
    FIELD_SYM,
    FIELD_SYMOFF,
    FIELD_DSO,
    FIELD_DSOFF,
    FIELD_SRCLINE,
    FIELD_SRCCODE,
    FIELD_IREGS,
    FIELD_UREGS,
    FIELD_BRSTACK,
    FIELD_BRSTACKSYM,
    FIELD_BRSTACKOFF,
    FIELD_BRSTACKINSN,
    FIELD_BRSTACKINSNLEN,
    FIELD_BRSTACKDISASM,
    FIELD_BRCNTR,
    FIELD_BPF_OUTPUT,
    FIELD_INSNLEN,
    FIELD_INSN,
    FIELD_DISASM,
    FIELD_PHYS_ADDR,
    FIELD_DATA_PAGE_SIZE,
    FIELD_CODE_PAGE_SIZE,
    FIELD_IPC,
    FIELD_COUNT,
};

/* The fields that list the code between the branches of a branch stack. */
#define BRANCH_CODE_FIELDS (FIELD(BRSTACKINSN) | FIELD(BRSTACKINSNLEN) | FIELD(BRSTACKDISASM))

/* Fields are chosen for each of these classes of event. The first six are the values of attr.type. */
enum event_class {
    CLASS_HARDWARE,
    CLASS_SOFTWARE,
    CLASS_TRACEPOINT,
    CLASS_CACHE,
    CLASS_RAW,
    CLASS_BREAKPOINT,
    CLASS_SYNTH,
    CLASS_OTHER,
    CLASS_COUNT,
};

struct class_fields {
    field_set shown;
    field_set demanded; /* named by a -F without a prefix: an event that lacks one is an error */
    field_set removed;  /* taken away by a -F without a prefix, and never added back by default */
    bool chosen;        /* some -F applied to this class */
    bool hidden;        /* by a prefix with an empty list */
};

struct field_choice {
    struct class_fields classes[CLASS_COUNT];
    bool flags; /* `flags` is on or off for all classes at once */
    void (*warn)(const char *message);
};

/* WARN is given perf's warnings about each -F option. */
struct field_choice field_choice_default(void (*warn)(const char *message));

/* Applies one -F option. */
MUST_USE struct error *field_choice_apply(struct field_choice *choice, const char *option);

/* The fields that any class shows. */
field_set field_choice_union(const struct field_choice *choice);

const char *field_name(enum field field);
enum event_class event_class_of(const struct event *event);
const char *event_class_name(enum event_class group);
