#include "library/table/columns.h"

#include "resolve/words.h"

enum {
    SAMPLES = 1 << TABLE_SAMPLES,
    INSTRUCTIONS = 1 << TABLE_INSTRUCTIONS,
    BLOCKS = 1 << TABLE_BLOCKS,
    BRANCHES = 1 << TABLE_BRANCHES,
    CALLS = 1 << TABLE_CALLS,
    GAPS = 1 << TABLE_GAPS,
    FLOWS = INSTRUCTIONS | BLOCKS | BRANCHES,
    ALL = (1 << TABLE_KINDS) - 1,
    STATE_FLAGS = BRANCH_FLAG_IN_TX | BRANCH_FLAG_INTR_DISABLE | BRANCH_FLAG_INTR_TOGGLE,
};

/* Defines the function for a column whose value is EXPRESSION, of `cell` and `row`. */
#define VALUE(name, expression)                                                                              \
    static uint64_t name(const struct table_cell *cell)                                                      \
    {                                                                                                        \
        UNUSED const struct table_row *row = cell->row;                                                      \
        return (uint64_t)(expression);                                                                       \
    }

static const struct sample *sample_of(const struct table_cell *cell)
{
    return cell->tools->cursor->reader.kinds == RETREAD_SAMPLE ? item_secrets(cell->row->item).sample : NULL;
}

static uint8_t cpumode_of(const struct table_cell *cell)
{
    const struct sample *sample = sample_of(cell);
    return sample ? sample->cpumode
                  : machine_cpumode(cell->tools->cursor->reader.session->setup.machine, cell->address);
}

static struct place mapped_place(const struct table_cell *cell)
{
    const struct task *task = cell->row->task;
    struct place place = {cell->address};
    if (cell->step)
        place.mapping = step_mapping(cell->step);
    else if (task && cell->address)
        place.mapping = task_mapping(task, cpumode_of(cell), cell->address);
    return place;
}

static uint64_t symbol_of(const struct table_cell *cell)
{
    struct place place = place_in_function(mapped_place(cell));
    return names_add_lasting(cell->names, place.symbol ? symbol_name(place.symbol) : NULL);
}

static uint64_t symbol_offset(const struct table_cell *cell)
{
    struct place place = place_in_function(mapped_place(cell));
    return place.symbol ? place.offset : NO_VALUE;
}

static uint64_t dso_of(const struct table_cell *cell)
{
    struct place place = mapped_place(cell);
    return names_add_lasting(cell->names, place.mapping ? mapping_name(place.mapping) : NULL);
}

static uint64_t dso_offset(const struct table_cell *cell)
{
    struct place place = mapped_place(cell);
    return place.mapping ? mapping_dso_offset(place.mapping, place.address) : NO_VALUE;
}

static struct source_line source_of(const struct table_cell *cell)
{
    struct place place = mapped_place(cell);
    struct source_line source;
    return place_source(&place, &source) && source.line ? source : (struct source_line){0};
}

static uint64_t line_of(const struct table_cell *cell)
{
    uint32_t line = source_of(cell).line;
    return line ? line : NO_VALUE;
}

static struct sample instruction_sample(const struct table_cell *cell)
{
    if (sample_of(cell))
        return *sample_of(cell);
    struct sample sample = {.ip = cell->address, .cpumode = cpumode_of(cell)};
    if (cell->step) {
        const struct block *block = step_block(cell->step);
        sample.instruction = (struct bytes){block_code(block) + (cell->address - step_address(cell->step)),
                                            block_lengths(block)[cell->index]};
        sample.isa = block->isa;
    }
    return sample;
}

static struct bytes code_of(const struct table_cell *cell)
{
    const struct sample sample = instruction_sample(cell);
    return sample_instruction(&sample, cell->row->task, cell->tools->code);
}

static uint64_t length_of(const struct table_cell *cell)
{
    size_t size = code_of(cell).size;
    return size ? size : NO_VALUE;
}

static void list_code(const struct table_cell *cell, column_list *values)
{
    struct bytes code = code_of(cell);
    for (size_t i = 0; i < code.size; i++)
        vec_push(values, code.data[i]);
}

static uint64_t disassembly_of(const struct table_cell *cell)
{
    struct text *text = &cell->tools->text;
    const struct sample sample = instruction_sample(cell);
    text->size = 0;
    add_sample_disassembly(text, cell->tools->disassembler, &sample, cell->row->task);
    return names_add(cell->names, text->size ? text_string(text) : NULL);
}

static uint64_t flags_of(const struct table_cell *cell)
{
    uint32_t flags = cell->row->flags & ~(uint32_t)STATE_FLAGS;
    /* No name lies at so low an address. */
    uintptr_t known = (uintptr_t)hashmap_get(&cell->names->by_address, flags);
    if (known || !flags)
        return known ? known - 1 : NO_VALUE;
    struct text *text = &cell->tools->text;
    text->size = 0;
    add_flag_words(text, flags);
    while (text->size && text->data[text->size - 1] == ' ')
        text->size--;
    uint64_t name = names_add(cell->names, text_string(text));
    hashmap_put(&cell->names->by_address, flags, (void *)(uintptr_t)(name + 1));
    return name;
}

/* A sample without a call chain has its own place for one. */
static const struct resolver *collect_frames(const struct table_cell *cell)
{
    struct resolver *resolver = &cell->tools->cursor->resolver;
    const struct sample *sample = sample_of(cell);
    resolver_collect_frames(resolver, sample, cell->row->task);
    if (!resolver->frames.count)
        vec_push(&resolver->frames, ((struct frame){.address = sample->ip, .cpumode = sample->cpumode}));
    return resolver;
}

static void list_frame_addresses(const struct table_cell *cell, column_list *values)
{
    const struct resolver *resolver = collect_frames(cell);
    vec_for_each (frame, &resolver->frames)
        vec_push(values, frame->address);
}

/* It has no nulls, as DuckDB 1.5 crashes on a list of names with one. */
static void list_frame_symbols(const struct table_cell *cell, column_list *values)
{
    const struct resolver *resolver = collect_frames(cell);
    vec_for_each (frame, &resolver->frames) {
        struct place place = place_in_function(
            (struct place){frame->address, task_mapping(cell->row->task, frame->cpumode, frame->address)});
        vec_push(values,
                 names_add_lasting(cell->names, place.symbol ? symbol_name(place.symbol) : "[unknown]"));
    }
}

VALUE(pid_of, row->task->pid)
VALUE(tid_of, row->task->tid)
VALUE(item_pid, row->item->pid)
VALUE(item_tid, row->item->tid)
VALUE(comm_of, names_add_lasting(cell->names, row->task ? row->task->comm : NULL))
VALUE(address_of, cell->address - (cell->step ? step_address(cell->step) : 0))
VALUE(file_of, names_add_lasting(cell->names, source_of(cell).path))
VALUE(is_taken, row->flags != 0)
VALUE(item_name, names_add_lasting(cell->names, row->item->name))
VALUE(item_period, row->item->period)
VALUE(item_target, row->item->target)
VALUE(item_error, row->item->error)
VALUE(weight_of, sample_of(cell)->weight)
VALUE(data_source_of, sample_of(cell)->data_src)
VALUE(call_id, row->call->id)
VALUE(call_parent, row->call->parent ? row->call->parent : NO_VALUE)
VALUE(call_duration, row->call->end - row->call->start)
VALUE(call_instructions, row->call->instructions)
VALUE(is_complete, row->call->complete)

#define FIELD(member) OF_FIELD, .offset = offsetof(struct table_row, member)

const struct column_spec column_specs[] = {
    {"id", CALLS, 0, COLUMN_INT64, OF_ROW, call_id},
    {"parent", CALLS, 0, COLUMN_INT64, OF_ROW, call_parent, true},
    {"start", CALLS, 0, COLUMN_INT64, FIELD(time)},
    {"duration", CALLS, 0, COLUMN_INT64, OF_ROW, call_duration},
    {"instructions", CALLS, 0, COLUMN_INT64, OF_ROW, call_instructions},
    {"depth", CALLS, FLOWS, COLUMN_INT32, FIELD(depth), .needs_stacks = true},
    {"complete", CALLS, 0, COLUMN_BOOLEAN, OF_ROW, is_complete},
    {"time", ALL & ~CALLS, 0, COLUMN_INT64, FIELD(time)},
    {"pid", FLOWS | CALLS, 0, COLUMN_INT32, OF_TASK, pid_of},
    {"tid", FLOWS | CALLS, 0, COLUMN_INT32, OF_TASK, tid_of},
    {"pid", SAMPLES | GAPS, 0, COLUMN_INT32, OF_ROW, item_pid},
    {"tid", SAMPLES | GAPS, 0, COLUMN_INT32, OF_ROW, item_tid},
    {"cpu", ALL, 0, COLUMN_INT32, FIELD(cpu)},
    {"comm", ALL, 0, COLUMN_NAME, OF_TASK, comm_of, true},
    {"event", SAMPLES, 0, COLUMN_NAME, OF_ROW, item_name},
    {"period", SAMPLES, 0, COLUMN_INT64, OF_ROW, item_period},
    {"ip", INSTRUCTIONS, 0, COLUMN_UINT64, OF_ADDRESS, address_of},
    {"ip", ALL & ~INSTRUCTIONS, 0, COLUMN_UINT64, FIELD(ip)},
    {"sym", ALL, 0, COLUMN_NAME, OF_CODE, symbol_of, true},
    {"symoff", ALL & ~CALLS, CALLS, COLUMN_INT64, OF_CODE, symbol_offset, true},
    {"dso", ALL, 0, COLUMN_NAME, OF_CODE, dso_of, true},
    {"dsoff", 0, ALL, COLUMN_UINT64, OF_CODE, dso_offset, true},
    {"file", 0, ALL, COLUMN_NAME, OF_CODE, file_of, true},
    {"line", 0, ALL, COLUMN_INT32, OF_CODE, line_of, true},
    {"insn", 0, SAMPLES | INSTRUCTIONS | BRANCHES, COLUMN_BYTE, .list = list_code},
    {"insnlen", 0, SAMPLES | INSTRUCTIONS | BRANCHES, COLUMN_INT32, OF_CODE, length_of, true},
    {"disasm", 0, SAMPLES | INSTRUCTIONS | BRANCHES, COLUMN_NAME, OF_PROCESS, disassembly_of, true},
    {"size", BLOCKS, 0, COLUMN_INT32, FIELD(size)},
    {"instructions", BLOCKS, 0, COLUMN_INT64, FIELD(instructions)},
    {"taken", BLOCKS, 0, COLUMN_BOOLEAN, OF_ROW, is_taken},
    {"flags", BRANCHES, SAMPLES, COLUMN_NAME, OF_ROW, flags_of, true},
    {"addr", BRANCHES, 0, COLUMN_UINT64, FIELD(target)},
    {"addr_sym", BRANCHES, 0, COLUMN_NAME, OF_CODE, symbol_of, true, true},
    {"addr_symoff", BRANCHES, 0, COLUMN_INT64, OF_CODE, symbol_offset, true, true},
    {"addr_dso", BRANCHES, 0, COLUMN_NAME, OF_CODE, dso_of, true, true},
    {"addr_dsoff", 0, BRANCHES, COLUMN_UINT64, OF_CODE, dso_offset, true, true},
    {"addr", SAMPLES, 0, COLUMN_UINT64, OF_ROW, item_target},
    {"weight", 0, SAMPLES, COLUMN_INT64, OF_ROW, weight_of},
    {"data_src", 0, SAMPLES, COLUMN_UINT64, OF_ROW, data_source_of},
    {"stack", 0, SAMPLES, COLUMN_UINT64, .list = list_frame_addresses},
    {"stack_sym", 0, SAMPLES, COLUMN_NAME, .list = list_frame_symbols},
    {"code", GAPS, 0, COLUMN_INT32, OF_ROW, item_error},
    {"cause", GAPS, 0, COLUMN_NAME, OF_ROW, item_name},
    {0},
};
