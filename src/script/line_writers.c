#include "script/line_writers.h"

#include "script/writers.h"

/* WRITER is used if any of FIELDS is shown, or always if that is empty. */
struct line_part {
    field_set fields;
    field_writer *writer;
};

static void add_parts(field_writer **list, field_set shown, const struct line_part *parts, size_t count)
{
    while (*list)
        list++;
    for (size_t i = 0; i < count; i++)
        if (parts[i].writer && (!parts[i].fields || (parts[i].fields & shown)))
            *list++ = parts[i].writer;
}

static field_writer *comm_writer(const struct script_settings *settings, const struct layout *layout)
{
    if (settings->latency)
        return write_short_comm;
    return layout->has_call_chains && (layout->fields & FIELD(IP)) ? write_bare_comm : write_comm;
}

static field_writer *time_writer(const struct script_settings *settings)
{
    if (settings->time_style != TIME_ABSOLUTE)
        return write_relative_time;
    return settings->nanoseconds ? write_time_ns : write_time_us;
}

static void compile_head(struct line_writers *writers, const struct layout *layout,
                         const struct script_settings *settings)
{
    bool both_ids = (layout->fields & FIELD(PID)) && (layout->fields & FIELD(TID));
    const struct line_part identity[] = {
        {FIELD(BRCNTR), settings->verbose ? NULL : write_counter_legend},
        {FIELD(COMM), comm_writer(settings, layout)},
        {FIELD(PID), both_ids ? write_pid_and_tid : write_pid},
        {FIELD(TID), both_ids ? NULL : write_tid},
        {FIELD(CPU), settings->latency ? write_bare_cpu : write_cpu},
        {FIELD(MISC), write_misc},
        {FIELD(TOD), write_time_of_day},
        {FIELD(TIME), time_writer(settings)},
    };
    const struct line_part rest[] = {{FIELD(PERIOD), write_period}, {FIELD(EVENT), write_event}};
    add_parts(writers->identity, layout->fields, identity, ARRAY_SIZE(identity));
    if ((layout->fields & (FIELD(TIME) | FIELD(TOD) | FIELD(MISC))) == FIELD(TIME) &&
        settings->time_style == TIME_ABSOLUTE)
        writers->head[0] = write_identity;
    else
        add_parts(writers->head, layout->fields, identity, ARRAY_SIZE(identity));
    add_parts(writers->head, layout->fields, rest, ARRAY_SIZE(rest));
}

static void compile_branch_body(struct line_writers *writers, const struct layout *layout)
{
    const struct line_part parts[] = {
        {FIELD(FLAGS), write_flags},
        {FIELD(CALLINDENT), write_callindent},
        {FIELD(IP), write_branch_source},
        {FIELD(ADDR), write_branch_target},
        {FIELD(IPC), write_ipc},
        {FIELD(SRCLINE), write_branch_srcline},
        {FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM), write_insn},
        {BRANCH_CODE_FIELDS, write_branch_code},
        {0, write_newline},
        {FIELD(SRCCODE), write_srccode},
        {FIELD(IP), layout->inline_lines ? write_inline_lines : NULL},
    };
    add_parts(writers->body, layout->fields, parts, ARRAY_SIZE(parts));
}

static void compile_sample_body(struct line_writers *writers, const struct layout *layout)
{
    const struct line_part parts[] = {
        {FIELD(FLAGS), write_flags},
        {FIELD(TRACE), write_tracepoint},
        {FIELD(SYNTH), write_synth},
        {FIELD(ADDR), write_addr},
        {FIELD(DATA_SRC), write_data_source},
        {FIELD(WEIGHT), write_weight},
        {FIELD(INS_LAT), write_instruction_latency},
        {FIELD(RETIRE_LAT), write_retire_latency},
        {FIELD(CGROUP), write_cgroup},
        {FIELD(IP), write_ip},
        {FIELD(IREGS), write_interrupt_registers},
        {FIELD(UREGS), write_user_registers},
        {FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF), write_branch_stack},
        {FIELD(BPF_OUTPUT), write_bpf_output},
        {FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM), write_insn},
        {BRANCH_CODE_FIELDS, write_branch_code},
        {FIELD(PHYS_ADDR), write_physical_address},
        {FIELD(DATA_PAGE_SIZE), write_data_page_size},
        {FIELD(CODE_PAGE_SIZE), write_code_page_size},
        {FIELD(IPC), write_ipc},
        {0, write_newline},
        {FIELD(SRCCODE), write_srccode},
        {FIELD(IP), layout->inline_lines ? write_inline_lines : NULL},
    };
    _Static_assert(ARRAY_SIZE(parts) < MAX_WRITERS, "a list of writers needs room for its end");
    add_parts(writers->body, layout->fields, parts, ARRAY_SIZE(parts));
}

struct line_writers *line_writers_create(const struct plan *plan)
{
    int label_width = 0;
    vec_for_each (layout, &plan->layouts)
        label_width = MAX(label_width, (int)strlen(layout->event->name));
    struct line_writers *all = xcalloc(plan->layouts.count, sizeof(*all)), *writers = all;
    vec_for_each (layout, &plan->layouts) {
        struct text label = {0};
        text_add_name(&label, layout->event->name, label_width);
        text_add_string(&label, ": ");
        writers->label_size = label.size;
        writers->label = text_take(&label);
        compile_head(writers, layout, plan->settings);
        if (layout->is_branch)
            compile_branch_body(writers, layout);
        else
            compile_sample_body(writers, layout);
        writers++;
    }
    return all;
}

void line_writers_destroy(struct line_writers *writers, const struct plan *plan)
{
    for (size_t i = 0; i < plan->layouts.count; i++)
        free(writers[i].label);
    free(writers);
}
