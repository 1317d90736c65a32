/* The instructions that ran between the branches of a sample's branch stack. */
#include "script/writers.h"
#include "trace/branch_stack/branch_stack.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    BRANCH_COLUMN_WIDTH = 30,
    FETCHED_PAST_BRANCH = 16,
};

/* The listing of one sample. */
struct listing {
    const struct line *line;
    struct text *out;
    field_set fields;
    const struct symbol *label; /* the last that was printed */
    uint64_t cycles;            /* so far */
};

/* How the text of a span ends. */
struct span_end {
    unsigned instructions;
    bool open; /* its last line is a branch, which lacks what the entry says about it */
};

static void add_label(struct listing *listing, const struct mapping *mapping, uint64_t address)
{
    /* Like perf, this takes the position for the last symbol's even if it is in another file. */
    if (!mapping ||
        (listing->label && mapping_position(mapping, address) - listing->label->start < listing->label->size))
        return;
    struct place place = place_in(mapping, address);
    if (!place.symbol)
        return;
    struct text *out = listing->out;
    text_add_char(out, '\t');
    text_add_symbol(out, place.symbol);
    if (place.offset) {
        text_add_char(out, '+');
        text_add_unsigned(out, place.offset, 0);
    }
    text_add_char(out, ':');
    if (listing->fields & FIELD(SRCLINE))
        place_add_srcline(out, listing->line->printer->plan, "\t", &place);
    text_add_char(out, '\n');
    listing->label = place.symbol;
}

/* Begins the line of an instruction, which is invalid if CODE is empty. Returns the width of its text. */
static size_t add_code(const struct listing *listing, const struct span_cursor *cursor, uint64_t address,
                       struct bytes code)
{
    const struct line *line = listing->line;
    struct text *out = listing->out;
    text_add_char(out, '\t');
    text_add_zero_padded_hex(out, address, 16);
    text_add_char(out, '\t');
    size_t start = out->size;
    if (!code.size) {
        text_add_string(out, "<bad>");
    } else if (listing->fields & FIELD(BRSTACKDISASM)) {
        add_disassembly(out, line->printer->disassembler, line->task, cursor->mapping, cursor->isa, code,
                        address);
    } else {
        text_add_string(out, "insn: ");
        add_code_bytes(out, code);
        text_add_char(out, ' ');
    }
    return out->size - start;
}

static void add_source_code(const struct listing *listing, const struct mapping *mapping, uint64_t address)
{
    if (listing->fields & FIELD(SRCCODE))
        line_add_source_code(listing->line, &(struct place){address, mapping}, listing->out);
}

static void add_instruction(const struct listing *listing, const struct span_cursor *cursor, uint64_t address,
                            struct bytes code)
{
    add_code(listing, cursor, address, code);
    if (listing->fields & FIELD(BRSTACKINSNLEN)) {
        text_add_string(listing->out, "\tilen: ");
        text_add_unsigned(listing->out, code.size, 0);
    }
    text_add_char(listing->out, '\n');
}

static void begin_branch(const struct listing *listing, const struct span_cursor *cursor, struct bytes code)
{
    struct text *out = listing->out;
    text_fill(out, ' ', BRANCH_COLUMN_WIDTH - (ptrdiff_t)add_code(listing, cursor, cursor->last, code));
    text_add_char(out, '\t');
    if (listing->fields & FIELD(BRSTACKINSNLEN)) {
        text_add_string(out, "ilen: ");
        text_add_unsigned(out, code.size, 0);
        text_add_char(out, '\t');
    }
    if (listing->fields & FIELD(SRCLINE)) {
        place_add_srcline(out, listing->line->printer->plan,
                          " srcline: ", &(struct place){cursor->last, cursor->mapping});
        text_add_char(out, '\t');
    }
}

static void add_cycles(struct listing *listing, unsigned cycles, unsigned instructions)
{
    struct text *out = listing->out;
    listing->cycles += cycles;
    text_add_char(out, ' ');
    text_add_unsigned(out, cycles, 0);
    text_add_string(out, " cycles [");
    text_add_unsigned(out, listing->cycles, 0);
    text_add_char(out, ']');
    if (!instructions)
        return;
    /* A float times 100 is exact in a double, so this rounds just as perf's "%.2f" of that float does. */
    uint64_t hundredths = (uint64_t)lrint((double)((float)instructions / (float)cycles) * 100);
    text_add_char(out, ' ');
    text_add_unsigned(out, hundredths / 100, 0);
    const char rest[] = {
        '.', (char)('0' + hundredths / 10 % 10), (char)('0' + hundredths % 10), ' ', 'I', 'P', 'C'};
    text_add(out, rest, sizeof(rest));
}

static void finish_branch(struct listing *listing, const struct branch_span *span, unsigned instructions)
{
    const struct line *line = listing->line;
    const struct branch_entry *entry = &line->sample->branches[span->entry];
    struct text *out = listing->out;
    if (listing->fields & FIELD(BRCNTR))
        line_add_branch_counters(line, span->entry, out);
    text_add_char(out, '#');
    if (entry->flags & BRANCH_PREDICTED)
        text_add_string(out, " PRED");
    if (entry->flags & BRANCH_MISPREDICTED)
        text_add_string(out, " MISPRED");
    if (entry->flags & BRANCH_IN_TRANSACTION)
        text_add_string(out, " INTX");
    if (entry->flags & BRANCH_ABORTS_TRANSACTION)
        text_add_string(out, " ABORT");
    if (branch_cycles(entry))
        add_cycles(listing, branch_cycles(entry), span->kind == SPAN_OLDEST ? 0 : instructions);
    text_add_char(out, '\n');
    if (listing->fields & FIELD(SRCCODE))
        add_source_code(listing, task_mapping(line->task, span->cpumode, span->last), span->last);
}

/* If no instruction starts at the branch, perf goes on to the end of the bytes that it fetched. */
static void add_overrun(struct listing *listing, struct span_cursor *cursor)
{
    uint64_t end = cursor->last + FETCHED_PAST_BRANCH;
    while (cursor->address < end) {
        uint64_t address = cursor->last = cursor->address;
        cursor->arrived = false;
        const struct block *block = span_cursor_next(cursor);
        bool whole = block && block_end(block) <= end;
        add_label(listing, cursor->mapping, address);
        add_instruction(listing, cursor, address,
                        whole ? (struct bytes){block_code(block), block->size} : (struct bytes){0});
        if (!whole)
            return;
        add_source_code(listing, cursor->mapping, address);
    }
}

/* The code up to a recorded branch. */
static struct span_end add_way_to_branch(struct listing *listing, struct span_cursor *cursor)
{
    unsigned count = 0;
    for (const struct block *block; (block = span_cursor_next(cursor));) {
        struct bytes code = {block_code(block)};
        for (size_t i = 0; i < block->count; i++, code.data += code.size) {
            uint64_t address = block->address + (uint64_t)(code.data - block_code(block));
            code.size = block_lengths(block)[i];
            count++;
            add_label(listing, cursor->mapping, address);
            if (address == cursor->last) {
                begin_branch(listing, cursor, code);
                return (struct span_end){count, .open = true};
            }
            add_instruction(listing, cursor, address, code);
            add_source_code(listing, cursor->mapping, address);
        }
    }
    if (cursor->address == cursor->last) {
        add_label(listing, cursor->mapping, cursor->address);
        begin_branch(listing, cursor, (struct bytes){0});
        return (struct span_end){count + 1, .open = true};
    }
    add_overrun(listing, cursor);
    text_add_string(listing->out, "\tmismatch of LBR data and executable\n");
    return (struct span_end){count};
}

/* The code up to the sample. The stack may lag behind it, and then an unconditional branch is in the way. */
static void add_way_to_sample(struct listing *listing, struct span_cursor *cursor)
{
    const struct sample *sample = listing->line->sample;
    uint64_t filter = sample->event->attr.branch_sample_type;
    bool all_recorded = !filter || (filter & PERF_SAMPLE_BRANCH_ANY);
    for (const struct block *block; (block = span_cursor_next(cursor));) {
        struct bytes code = {block_code(block)};
        for (size_t i = 0; i < block->count; i++, code.data += code.size) {
            uint64_t address = block->address + (uint64_t)(code.data - block_code(block));
            code.size = block_lengths(block)[i];
            add_instruction(listing, cursor, address, code);
            if (i + 1 == block->count && block->kind != INSN_OTHER && !block->conditional && all_recorded &&
                address != sample->ip) {
                text_add_string(listing->out, "\t... not reaching sample ...\n");
                return;
            }
            add_source_code(listing, cursor->mapping, address);
        }
    }
    if (!cursor->arrived && cursor->address <= cursor->last)
        add_instruction(listing, cursor, cursor->address, (struct bytes){0});
}

static void explain_fault(const struct listing *listing, const struct branch_span *span,
                          enum span_fault fault)
{
    static const char *const causes[] = {
        [SPAN_CROSSES] = "they transfer between kernel and user",
        [SPAN_TOO_LONG] = "they are too long to dump or do not reach the sample, so branches are missing",
        [SPAN_UNMAPPED] = "no mapping holds their addresses",
        [SPAN_UNREADABLE] = "their code cannot be read",
    };
    struct printer *printer = listing->line->printer;
    uint64_t start = span->start, last = span->last;
    if (fault == SPAN_EMPTY)
        return;
    if (!printer->plan->settings->verbose) {
        if (!(printer->noted_faults & 1U << fault))
            notes_add(printer->plan->notes,
                      "some blocks of branch stacks are left out because %s; -v lists them", causes[fault]);
        printer->noted_faults |= 1U << fault;
    } else if (fault == SPAN_CROSSES) {
        fprintf(stderr, "\tblock %" PRIx64 "-%" PRIx64 " transfers between kernel and user\n", start, last);
    } else if (fault == SPAN_TOO_LONG && span->kind == SPAN_FINAL) {
        fprintf(stderr, "\tbrstack does not reach to final jump (%" PRIx64 "-%" PRIx64 ")\n", start, last);
    } else if (fault == SPAN_TOO_LONG) {
        fprintf(stderr, "\tblock %" PRIx64 "-%" PRIx64 " (%" PRIu64 ") too long to dump\n", start, last,
                last - start);
    } else {
        fprintf(stderr, "\t%s %" PRIx64 "-%" PRIx64 "\n",
                fault == SPAN_UNMAPPED ? "cannot resolve" : "cannot fetch code for block at", start, last);
    }
}

static bool open_span(const struct listing *listing, const struct branch_span *span,
                      struct span_cursor *cursor)
{
    const struct line *line = listing->line;
    enum span_fault fault = branch_span_open(span, line->printer->plan->blocks, line->task, cursor);
    if (fault)
        explain_fault(listing, span, fault);
    return !fault;
}

/* If the way to the sample cannot be shown, its own instruction still is. */
static void add_sampled_instruction(struct listing *listing, const struct branch_span *final)
{
    const struct line *line = listing->line;
    uint64_t ip = line->sample->ip;
    struct branch_span span = branch_span_make(line->printer->plan->machine, final, ip, ip);
    struct span_cursor cursor;
    if (!open_span(listing, &span, &cursor))
        return;
    const struct block *block = span_cursor_next(&cursor);
    add_instruction(listing, &cursor, ip,
                    block ? (struct bytes){block_code(block), block->size} : (struct bytes){0});
    add_source_code(listing, cursor.mapping, ip);
}

static NOINLINE struct span_end render_span(struct listing *listing, const struct branch_span *span)
{
    const struct task *task = listing->line->task;
    struct span_cursor cursor;
    bool opened = open_span(listing, span, &cursor);
    if (span->kind != SPAN_FINAL)
        return opened ? add_way_to_branch(listing, &cursor) : (struct span_end){0};
    add_label(listing, task_mapping(task, span->cpumode, span->start), span->start);
    if (opened)
        add_way_to_sample(listing, &cursor);
    else
        add_sampled_instruction(listing, span);
    return (struct span_end){0};
}

/* The text of a span depends on its ends and on the label before it. */
static struct span_end add_cached_span(struct listing *listing, const struct branch_span *span)
{
    const struct line *line = listing->line;
    struct text_cache *cache = &line->printer->cache;
    struct text_key key = line_key(line, TEXT_BRANCH_SPAN, span->cpumode, span->start);
    key.style |= (span->last - span->start) << 16;
    key.context = (uintptr_t)listing->label;
    if (span->kind == SPAN_FINAL)
        key.style |= (uint64_t)(line->sample->event->index + 1) << 32;
    const struct cached_text *known = text_cache_copy(cache, &key, listing->out);
    if (known) {
        listing->label = known->object;
        return (struct span_end){known->number, known->flag};
    }
    size_t start = listing->out->size;
    struct span_end end = render_span(listing, span);
    struct cached_text *kept = text_cache_keep(cache, &key, listing->out, start);
    kept->object = listing->label;
    kept->number = (uint16_t)end.instructions;
    kept->flag = end.open;
    return end;
}

void write_branch_code(const struct line *line, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    if (!line->sample->branch_count)
        return;
    struct listing listing = {line, out, line->layout->fields};
    bool repeatable = !(listing.fields & FIELD(SRCCODE)) && !plan->settings->verbose;
    text_add_char(out, '\n');
    struct branch_walk walk = branch_walk_start(plan->machine, line->sample, plan->settings->max_blocks);
    for (struct branch_span span; branch_walk_next(&walk, &span);) {
        bool cached = repeatable && !span.fault && (span.kind != SPAN_FINAL || span.last == line->sample->ip);
        struct span_end end = cached ? add_cached_span(&listing, &span) : render_span(&listing, &span);
        if (end.open)
            finish_branch(&listing, &span, end.instructions);
    }
}
