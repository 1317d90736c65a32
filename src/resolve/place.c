#include "resolve/place.h"

struct place place_in(const struct mapping *mapping, uint64_t address)
{
    struct place place = {address, mapping};
    if (mapping)
        place.symbol = mapping_symbol(mapping, address, &place.offset);
    return place;
}

struct place place_find(const struct task *task, uint8_t cpumode, uint64_t address)
{
    return place_in(task_mapping(task, cpumode, address), address);
}

const struct mapping *mapping_anywhere(const struct machine *machine, const struct task *task,
                                       uint8_t cpumode, uint64_t address)
{
    const struct mapping *mapping = task_mapping(task, cpumode, address);
    if (!mapping && (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_USER))
        mapping = machine_mapping(machine, task, address);
    return mapping;
}

struct place place_find_anywhere(const struct machine *machine, const struct task *task, uint8_t cpumode,
                                 uint64_t address)
{
    return place_in(mapping_anywhere(machine, task, cpumode, address), address);
}

bool place_source(const struct place *place, struct source_line *source)
{
    const struct mapping *mapping = place->mapping;
    return mapping && debuginfo_line(mapping->image, mapping_position(mapping, place->address), source);
}

struct place place_in_function(struct place place)
{
    if (place.mapping)
        place.symbol = mapping_function(place.mapping, place.address, &place.offset);
    return place;
}

/*
 * perf tests one bit of the configuration, so the events that share it with PERF_COUNT_HW_BRANCH_INSTRUCTIONS
 * print the same way.
 */
bool event_reports_every_branch(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    return attr->type == PERF_TYPE_HARDWARE && (attr->config & PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
           attr->sample_period == 1;
}

bool event_addr_is_code(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    return event_reports_every_branch(event) ||
           (attr->type == PERF_TYPE_SOFTWARE &&
            (attr->config == PERF_COUNT_SW_PAGE_FAULTS || attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}

struct place sample_called_function(const struct machine *machine, const struct sample *sample,
                                    const struct task *task)
{
    if (sample->flags & (BRANCH_FLAG_CALL | BRANCH_FLAG_TRACE_BEGIN))
        return event_addr_is_code(sample->event)
                   ? place_find_anywhere(machine, task, sample->cpumode, sample->addr)
                   : place_in(NULL, sample->addr);
    if (sample->flags & (BRANCH_FLAG_RETURN | BRANCH_FLAG_TRACE_END))
        return place_find(task, sample->cpumode, sample->ip);
    return place_in(NULL, 0);
}

struct bytes sample_instruction(const struct sample *sample, const struct task *task,
                                uint8_t buffer[static INSN_MAX_LENGTH])
{
    if (sample->instruction.size || !sample->ip)
        return sample->instruction;
    const struct mapping *mapping = task_mapping(task, sample->cpumode, sample->ip);
    if (!mapping)
        return (struct bytes){0};
    struct bytes code = {buffer, mapping_read(mapping, sample->ip, buffer, INSN_MAX_LENGTH)};
    enum isa isa = sample->isa ? sample->isa : mapping_isa(mapping, sample->ip);
    struct insn insn;
    code.size = insn_decode(isa, code, sample->ip, &insn) ? insn.length : 0;
    return code;
}

struct target_scope {
    const struct task *task;
    const struct mapping *mapping; /* of the instruction, or NULL */
};

static void name_target(void *context, uint64_t address, struct text *out)
{
    const struct target_scope *scope = context;
    const struct mapping *mapping = scope->mapping;
    if (mapping && mapping->kernel)
        mapping = task_mapping(scope->task, PERF_RECORD_MISC_KERNEL, address);
    else if (mapping && (address < mapping->start || address >= mapping->end))
        mapping = NULL;
    struct place place = place_in(mapping, address);
    if (place.symbol)
        text_add_target(out, place.symbol, place.offset);
}

void add_disassembly(struct text *out, struct disassembler *disassembler, const struct task *task,
                     const struct mapping *mapping, enum isa isa, struct bytes code, uint64_t address)
{
    struct target_scope scope = {task, mapping};
    disassemble(disassembler, isa, code, address, &(struct target_namer){name_target, &scope}, out);
}

void add_sample_disassembly(struct text *out, struct disassembler *disassembler, const struct sample *sample,
                            const struct task *task)
{
    uint8_t buffer[INSN_MAX_LENGTH];
    struct bytes code = sample_instruction(sample, task, buffer);
    const struct mapping *mapping = task_mapping(task, sample->cpumode, sample->ip);
    if (code.size && (sample->isa || mapping))
        add_disassembly(out, disassembler, task, mapping,
                        sample->isa ? sample->isa : mapping_isa(mapping, sample->ip), code, sample->ip);
}
