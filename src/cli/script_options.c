/* The command line of retread script. */
#include "cli/commands.h"
#include "cli/perf_link.h"
#include "cli/python.h"
#include "cli/script.h"
#include "export/format.h"
#include "export/profile_format.h"

#include <errno.h>
#include <limits.h>

enum {
    DEFAULT_MAX_STACK = 127
};

/* Most options only store something in the request; their ID says how, and where. */
enum action {
    SET_FLAG,
    SET_STRING,
    SET_NUMBER,
    SHOW_RECORDS, /* the rest of the ID is a set of record types */
    SPECIAL,      /* the rest of the ID is an enum special */
    IGNORE,
    ACTION_COUNT,
};

enum special {
    FIELDS,
    INSN_TRACE,
    CALL_TRACE,
    CALL_RET_TRACE,
    ITRACE,
    SYNTAX,
    ADDRESS_RANGE,
    RELTIME,
    DELTATIME,
    INLINE,
    DLARG,
    UNSORTED_DUMP,
    ADDR2LINE,
    LAST,
};

#define ID(action, detail) (-(int)((action) + ACTION_COUNT * (detail))) /* below INPUT_OPTION_FIRST */
#define AT(action, member) ID(action, offsetof(struct script_request, member))
#define FLAG(member) AT(SET_FLAG, member)
#define STRING(member) AT(SET_STRING, member)
#define RECORD(type) (1 << PERF_RECORD_##type)
#define DO(special) ID(SPECIAL, special)
#define NO_GUESTS "guests are not decoded yet"

static const struct option_spec options[] = {
    INPUT_OPTIONS,
    {DO(FIELDS), 'F', "fields", "[TYPE:]LIST", "the fields to print, or +FIELD and -FIELD; see below"},

    {DO(INSN_TRACE), 0, "insn-trace", "disasm|raw", "print every instruction of the trace",
     OPTION_VALUE_OPTIONAL},
    {FLAG(xed), 0, "xed", NULL, "disassemble instructions, which needs no xed"},
    {DO(SYNTAX), 'M', "disassembler-style", "att|intel", "the syntax of x86 instructions"},
    {DO(CALL_TRACE), 0, "call-trace", NULL, "print the calls in the trace, indented"},
    {DO(CALL_RET_TRACE), 0, "call-ret-trace", NULL, "print the calls and returns in the trace"},
    {DO(ITRACE), 0, "itrace", "LETTERS", "what to make of the trace, such as i100us, b or cre",
     OPTION_VALUE_OPTIONAL | OPTION_NEGATABLE},
    {FLAG(settings.as_perf), 0, "as-perf", NULL, "keep perf's habits, also where they are wrong",
     OPTION_WHOLE},
    {FLAG(ranges), 0, "ranges", NULL, "print the trace as ranges, from branch to branch"},
    {DO(LAST), 0, "last", "N", "print each thread's last N instructions, its end and its call stack",
     OPTION_WHOLE},
    {STRING(script_name), 's', "script", "FILE.py", "run a script written for perf; its arguments follow --"},
    {STRING(starter), 'g', "gen-script", "python", "write perf-script.py, a script to start from"},

    {STRING(settings.filter.time), 0, "time", "SPANS", "only START,STOP in seconds, or 10%/2, or 0%-10%"},
    {STRING(settings.filter.cpus), 'C', "cpu", "LIST", "only these CPUs, such as 0,2-3"},
    {STRING(settings.filter.pids), 0, "pid", "LIST", "only these processes"},
    {STRING(settings.filter.tids), 0, "tid", "LIST", "only these threads"},
    {STRING(settings.filter.comms), 'c', "comms", "LIST", "only threads with these names"},
    {STRING(settings.filter.dsos), 0, "dsos", "LIST", "only samples in these programs and libraries"},
    {STRING(settings.filter.symbols), 'S', "symbols", "LIST",
     "only samples in these symbols or at these addresses"},
    {DO(ADDRESS_RANGE), 0, "addr-range", "BYTES", "widen each address of --symbols to a range"},
    {STRING(settings.filter.graph_functions), 0, "graph-function", "LIST",
     "only these functions and their callees"},
    {STRING(settings.filter.call), 0, "call", "FUNCTION:N",
     "only the Nth call of a function, as 'retread calls' numbers them", OPTION_WHOLE},
    {STRING(settings.switch_on), 0, "switch-on", "EVENT", "start printing after a sample of this event"},
    {STRING(settings.switch_off), 0, "switch-off", "EVENT", "stop printing at a sample of this event"},
    {FLAG(settings.show_switches), 0, "show-on-off-events", NULL, "print those two samples as well"},
    {STRING(settings.dlfilter), 0, "dlfilter", "FILE", "filter samples with a plug-in written for perf"},
    {DO(DLARG), 0, "dlarg", "TEXT", "an argument for that plug-in; may be repeated"},

    {FLAG(settings.hide_call_chains), 'G', "hide-call-graph", NULL, "print no call chains"},
    {AT(SET_NUMBER, settings.max_stack), 0, "max-stack", "N", "the most frames in a call chain (127)"},
    {STRING(settings.filter.stop_symbols), 0, "stop-bt", "LIST", "end call chains at these symbols"},
    {DO(INLINE), 0, "inline", NULL, "show inlined functions in DWARF stacks and in traces", OPTION_NEGATABLE},
    {FLAG(settings.stitch_lbr), 0, "stitch-lbr", NULL, "extend LBR call stacks from earlier samples"},
    {AT(SET_NUMBER, settings.max_blocks), 0, "max-blocks", "N", "the most blocks that brstackinsn prints"},

    {FLAG(settings.nanoseconds), 0, "ns", NULL, "print times in nanoseconds"},
    {DO(RELTIME), 0, "reltime", NULL, "print times since the first line"},
    {DO(DELTATIME), 0, "deltatime", NULL, "print times since the line before"},
    {FLAG(settings.latency), 'L', "Latency", NULL, "print narrow comm and cpu columns"},
    {FLAG(settings.full_source_path), 0, "full-source-path", NULL,
     "print source files with their directories"},
    {FLAG(input.images.show_kernel_path), 0, "show-kernel-path", NULL, "name the kernel by its file"},
    DEMANGLE_OPTIONS,

    {FLAG(settings.header), 0, "header", NULL, "print the recording's header first"},
    {FLAG(header_only), 0, "header-only", NULL, "print only the header"},
    {FLAG(settings.full_header), 'I', "show-info", NULL, "include topology and caches in the header"},
    {ID(SHOW_RECORDS, RECORD(COMM) | RECORD(FORK) | RECORD(EXIT)), 0, "show-task-events", NULL,
     "print fork, comm and exit records"},
    {ID(SHOW_RECORDS, RECORD(MMAP) | RECORD(MMAP2)), 0, "show-mmap-events", NULL, "print mappings"},
    {ID(SHOW_RECORDS, RECORD(SWITCH) | RECORD(SWITCH_CPU_WIDE)), 0, "show-switch-events", NULL,
     "print context switches"},
    {ID(SHOW_RECORDS, RECORD(NAMESPACES)), 0, "show-namespace-events", NULL, "print namespace records"},
    {ID(SHOW_RECORDS, RECORD(CGROUP)), 0, "show-cgroup-events", NULL, "print cgroup records"},
    {ID(SHOW_RECORDS, RECORD(LOST)), 0, "show-lost-events", NULL, "print where records were lost"},
    {ID(SHOW_RECORDS, RECORD(KSYMBOL) | RECORD(BPF_EVENT)), 0, "show-bpf-events", NULL,
     "print BPF and kernel symbol records"},
    {ID(SHOW_RECORDS, RECORD(KSYMBOL) | RECORD(TEXT_POKE)), 0, "show-text-poke-events", NULL,
     "print changes to the kernel's code"},
    {FLAG(settings.show_rounds), 0, "show-round-events", NULL,
     "print rounds, and all in the order of the file"},
    {FLAG(settings.dump), 'D', "dump-raw-trace", NULL, "dump every record, and the packets of a trace"},
    {DO(UNSORTED_DUMP), 0, "dump-unsorted-raw-trace", NULL, "the same in the order of the file"},

    {STRING(format), 0, "format", "jsonl|folded|perfetto|lcov|bolt|llvm|drcov",
     "write data for programs, not text"},
    {FLAG(settings.per_event_files), 0, "per-event-dump", NULL, "write each event to FILE.EVENT.dump"},
    JOBS_OPTION,
    QUIET_OPTION,
    {FLAG(settings.verbose), 'v', "verbose", NULL, "say why blocks of a branch stack are left out"},

    {DO(ADDR2LINE), 0, "addr2line", "PATH", NULL, OPTION_HIDDEN},
    /* It matters only when perf script records. */
    {ID(IGNORE, 0), 'a', "all-cpus", NULL, NULL, OPTION_HIDDEN},

    {0, 'l', "list", NULL, "retread ships no scripts; give -s a path", OPTION_REFUSED},
    {0, 0, "list-dlfilters", NULL, "retread ships none; give --dlfilter a path", OPTION_REFUSED},
    {0, 'd', "debug-mode", NULL, "'retread check' examines a recording", OPTION_REFUSED},
    {0, 0, "guestmount", "DIR", NO_GUESTS, OPTION_REFUSED},
    {0, 0, "guestvmlinux", "FILE", NO_GUESTS, OPTION_REFUSED},
    {0, 0, "guestkallsyms", "FILE", NO_GUESTS, OPTION_REFUSED},
    {0, 0, "guestmodules", "FILE", NO_GUESTS, OPTION_REFUSED},
    {0, 0, "guest-code", NULL, NO_GUESTS, OPTION_REFUSED},
};

/* The options that stand for a choice of fields and of --itrace letters. */
static struct error *choose_trace_view(struct script_request *request, const char *option, const char *fields,
                                       const char *letters)
{
    struct script_settings *settings = &request->settings;
    request->trace_option = option;
    settings->nanoseconds = true;
    text_add_string(&request->itrace_letters, letters);
    return error_first(field_choice_apply(&settings->fields, fields),
                       itrace_parse(letters, &settings->itrace));
}

static struct error *choose_instructions(struct script_request *request, const char *option, const char *form)
{
    bool raw = form && strcmp(form, "raw") == 0;
    if (form && *form && !raw && strcmp(form, "disasm") != 0)
        return error_new(ERROR_USAGE, "option --insn-trace takes raw or disasm, not '%s'", form);
    return choose_trace_view(request, option, raw ? "+insn,-event,-period" : "+disasm,-event,-period",
                             "i0nse");
}

static struct error *choose_time_style(struct script_settings *settings, enum time_style style)
{
    if (settings->time_style != TIME_ABSOLUTE && settings->time_style != style)
        return error_new(ERROR_USAGE, "--reltime and --deltatime exclude each other");
    settings->time_style = style;
    settings->filter.relative_time = style == TIME_SINCE_FIRST;
    return NULL;
}

static struct error *read_count(const struct option_use *use, unsigned *count)
{
    uint64_t number;
    struct error *error = option_number(use, 0, INT_MAX, &number);
    *count = (unsigned)number;
    return error;
}

static struct error *take_special(struct script_request *request, enum special special,
                                  const struct option_use *use)
{
    struct script_settings *settings = &request->settings;
    switch (special) {
    case FIELDS:
        return field_choice_apply(&settings->fields, use->value);
    case INSN_TRACE:
        return choose_instructions(request, use->spec->name, use->value);
    case CALL_TRACE:
        settings->wide_dsos = true;
        return choose_trace_view(request, use->spec->name, "-ip,-addr,-event,-period,+callindent", "cewp");
    case CALL_RET_TRACE:
        return choose_trace_view(request, use->spec->name, "-ip,-addr,-event,-period,+callindent,+flags",
                                 "crewp");
    case ITRACE:
        settings->itrace.given = true;
        settings->itrace.disabled |= use->negated;
        text_add_string(&request->itrace_letters, use->value ? use->value : "");
        return use->negated ? NULL : itrace_parse(use->value, &settings->itrace);
    case SYNTAX:
        settings->syntax = strcmp(use->value, "intel") == 0 ? SYNTAX_INTEL : SYNTAX_ATT;
        if (settings->syntax == SYNTAX_ATT && strcmp(use->value, "att") != 0)
            return error_new(ERROR_UNSUPPORTED, "option -M takes att or intel, not '%s'", use->value);
        return NULL;
    case ADDRESS_RANGE:
        return option_number(use, 0, UINT64_MAX, &settings->filter.address_range);
    case RELTIME:
        return choose_time_style(settings, TIME_SINCE_FIRST);
    case DELTATIME:
        return choose_time_style(settings, TIME_SINCE_PREVIOUS);
    case INLINE:
        settings->inlines = use->negated ? INLINES_NEVER : INLINES_IN_TRACES_TOO;
        return NULL;
    case DLARG:
        vec_push(&settings->dlfilter_arguments, (char *)use->value);
        return NULL;
    case ADDR2LINE:
        warn_of_setting("--addr2line is not used: retread reads source lines itself");
        return NULL;
    case LAST:
        request->input.keep_stream = true;
        return option_number(use, 1, UINT32_MAX, &request->last);
    case UNSORTED_DUMP:
        settings->dump = request->input.recording.unordered = true;
        return NULL;
    }
    return NULL;
}

static bool is_among(const struct option_spec *spec, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(spec->name, names[i]))
            return true;
    return false;
}

/* --last has a layout of its own, so it takes the filters and little else. */
static bool suits_last(const struct option_spec *spec)
{
    static const char *const names[] = {
        "last",  "insn-trace", "xed",     "disassembler-style", "time", "cpu",    "pid", "tid",
        "comms", "dsos",       "symbols", "max-stack",          "ns",   "header", "jobs"};
    return is_among(spec, names, ARRAY_SIZE(names));
}

/* A profile counts all that ran in the threads, times and files that are chosen. */
static bool suits_profile(const struct option_use *use)
{
    static const char *const names[] = {"format", "time", "cpu",  "pid", "tid",
                                        "comms",  "dsos", "call", "jobs"};
    return is_among(use->spec, names, ARRAY_SIZE(names)) || (use->spec->id == DO(ITRACE) && use->negated);
}

static struct error *take_option(void *context, const struct option_use *use)
{
    struct script_request *request = context;
    if (!use->spec) {
        vec_push(&request->script_arguments, (char *)use->value);
        return NULL;
    }
    if (use->spec->id == INPUT_OPTION_PATH)
        vec_push(&request->paths, use->value);
    if (take_input_option(&request->input, use))
        return NULL;
    if (!suits_profile(use))
        request->rival_of_profile = use->spec->name;
    if (!suits_last(use->spec))
        request->rival_of_last = use->spec->name;
    if (use->spec->id == INPUT_OPTION_JOBS)
        return take_jobs_option(&request->input, use);
    enum action action = (enum action)(-use->spec->id % ACTION_COUNT);
    unsigned detail = (unsigned)-use->spec->id / ACTION_COUNT;
    void *member = action <= SET_NUMBER ? (char *)request + detail : NULL;
    switch (action) {
    case SET_FLAG:
        *(bool *)member = true;
        return NULL;
    case SET_STRING:
        *(const char **)member = use->value;
        return NULL;
    case SET_NUMBER:
        return read_count(use, member);
    case SHOW_RECORDS:
        request->settings.shown_records |= detail;
        return NULL;
    case SPECIAL:
        return take_special(request, (enum special)detail, use);
    default:
        return NULL;
    }
}

/* perf pipes its output through xed, which turns whatever bytes were printed into text. */
static struct error *apply_xed(struct script_request *request)
{
    struct field_choice *fields = &request->settings.fields;
    const field_set code = FIELD(INSN) | FIELD(DISASM) | BRANCH_CODE_FIELDS | FIELD(CALLINDENT);
    if (!(field_choice_union(fields) & code))
        return request->settings.itrace.given ? field_choice_apply(fields, "+disasm")
                                              : choose_instructions(request, "xed", NULL);
    for (struct class_fields *group = fields->classes; group < fields->classes + CLASS_COUNT; group++) {
        if (group->shown & FIELD(INSN))
            group->shown = (group->shown & ~FIELD(INSN)) | FIELD(DISASM);
        if (group->shown & BRANCH_CODE_FIELDS)
            group->shown |= FIELD(BRSTACKDISASM);
    }
    return NULL;
}

static struct error *choose_ranges(struct script_request *request)
{
    struct range_options *ranges = &request->range_options;
    request->trace_option = request->script_name ? "script" : "ranges";
    request->ranges = true;
    if (request->settings.filter.graph_functions)
        warn_of_setting("--graph-function is not used with ranges: give --insn-trace in their place");
    request->settings.filter.graph_functions = NULL;
    ranges->listing = LISTING_OBJDUMP;
    struct error *error = NULL;
    if (request->script_name)
        error = range_options_from_script(request->script_arguments.count, request->script_arguments.items,
                                          ranges);
    ranges->syntax = request->settings.syntax;
    if (ranges->vmlinux)
        request->input.images.vmlinux = ranges->vmlinux;
    return error;
}

/* Settles what depends on several options, whatever their order. */
static struct error *complete(struct script_request *request)
{
    struct script_settings *settings = &request->settings;
    settings->filter.as_perf = settings->as_perf;
    settings->mangled_names = request->input.images.no_demangle;
    request->input.keep_stream |= settings->filter.call != NULL;
    request->input.recording.unordered |= settings->show_rounds;
    if (request->script_arguments.count && !request->script_name)
        return error_new(ERROR_UNSUPPORTED,
                         "unexpected argument '%s': name the recording with -i, and a script with -s",
                         request->script_arguments.items[0]);
    if (request->last && request->rival_of_last)
        return error_advise(error_new(ERROR_USAGE, "--last cannot be used with --%s", request->rival_of_last),
                            "it has a layout of its own; --insn-trace with --time takes all options");
    if (profile_format_find(request->format) && request->rival_of_profile)
        return error_advise(
            error_new(ERROR_USAGE, "--format %s cannot be used with --%s", request->format,
                      request->rival_of_profile),
            "a profile is narrowed by --dsos, --comms, --pid, --tid, --cpu, --time and --call");
    bool ranges = request->ranges || request->script_name;
    if (request->format && (ranges || request->header_only))
        return error_new(ERROR_USAGE, "--format cannot be used with --ranges, --script or --header-only");
    if (request->starter || (request->script_name && !is_range_script(request->script_name)))
        return choose_python(request);
    if (ranges)
        return choose_ranges(request);
    struct error *error = request->xed ? apply_xed(request) : NULL;
    return error || !request->format ? error : format_check(request->format, settings);
}

static int run(int argc, char **argv)
{
    struct script_request request = {
        .settings = {.fields = field_choice_default(warn_of_setting),
                     .max_stack = DEFAULT_MAX_STACK,
                     .as_perf = is_perf_link(program_invocation_name)},
    };
    struct error *error = options_parse(&script_command, argc, argv, take_option, &request);
    if (!error)
        error = complete(&request);
    const struct profile_format *profile = profile_format_find(request.format);
    int status = !accept_command_line(error) ? 1
                 : profile                   ? script_write_profile(&request, profile)
                 : request.runs_python       ? run_python(&request)
                                             : script_request_run(&request);
    text_free(&request.itrace_letters);
    vec_free(&request.paths);
    vec_free(&request.script_arguments);
    vec_free(&request.settings.dlfilter_arguments);
    return status;
}

const struct command script_command = {
    .name = "script",
    .summary = "Print the samples of a recording, or the instructions of its trace",
    .synopsis = "[OPTIONS]",
    .examples = "  retread script --insn-trace -F +srcline\n"
                "  retread script --call-trace --graph-function main\n"
                "  retread script --last 20 -i crash.data\n"
                "  retread script -F +brstackdisasm -i lbr.data\n"
                "  retread script --format lcov -i test1.data -i test2.data > coverage.info\n"
                "  retread script --format bolt --dsos program > program.preagg\n"
                "  retread script -s stackcollapse.py -- --include-tid\n"
                "  perf record -g -o - ./program | retread script -i - -F comm,time,ip,sym\n"
                "\n"
                "Fields, for all events or with a TYPE of hw, sw, trace, raw, break or synth:\n"
                "  comm pid tid cpu misc tod time period event flags callindent trace synth addr\n"
                "  data_src weight ins_lat retire_lat cgroup ip sym symoff dso dsoff srcline srccode\n"
                "  iregs uregs brstack brstacksym brstackoff brstackinsn brstackinsnlen brstackdisasm\n"
                "  brcntr bpf-output insnlen insn disasm phys_addr data_page_size code_page_size ipc\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
    .options_end_at_operand = true,
    .run = run,
};
