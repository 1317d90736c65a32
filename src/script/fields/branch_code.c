/* The instructions that ran between the branches of a sample's branch stack. */
#include "decode/branch_stack/branch_stack.h"
#include "script/writers.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    BRANCH_COLUMN_WIDTH = 30,
    FETCHED_PAST_BRANCH = 16,
    OUTCOME_MAX_SIZE = 128,
    SPAN_BATCH = 40, /* a usual stack is looked up in one go */
};

/* The positions that the last label stands for. Like perf, this does not tell one file's from another's. */
struct last_label {
    uint64_t start, size;
};

/* The listing of one sample. */
struct branch_listing {
    const struct line *line;
    struct text *out;
    field_set fields;
    struct last_label label;
    unsigned label_count;
    uint64_t cycles; /* so far */
};

/* How the text of a span ends. */
struct span_end {
    uint16_t instructions;
    bool open; /* its last line is a branch, which lacks what the entry says about it */
};

/* What precedes the text of a span in the cache, where it is as if no label came before it. */
struct span_summary {
    uint64_t position;       /* of the first instruction */
    struct last_label label; /* the last in the text, or empty */
    struct span_end end;
    bool simple; /* it has no label but at its start, and ends where it should */
};

static bool label_covers(struct last_label label, uint64_t position)
{
    return position - label.start < label.size;
}

static void add_label(struct branch_listing *listing, const struct mapping *mapping, uint64_t address)
{
    if (!mapping || label_covers(listing->label, mapping_position(mapping, address)))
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
    listing->label = (struct last_label){place.symbol->start, place.symbol->size};
    listing->label_count++;
}

/* Begins the line of an instruction, which is invalid if CODE is empty. Returns the width of its text. */
static size_t add_code(const struct branch_listing *listing, const struct span_cursor *cursor,
                       uint64_t address, struct bytes code)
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

static void add_source_code(const struct branch_listing *listing, const struct mapping *mapping,
                            uint64_t address)
{
    if (listing->fields & FIELD(SRCCODE))
        line_add_source_code(listing->line, &(struct place){address, mapping}, listing->out);
}

static void add_instruction(const struct branch_listing *listing, const struct span_cursor *cursor,
                            uint64_t address, struct bytes code)
{
    add_code(listing, cursor, address, code);
    if (listing->fields & FIELD(BRSTACKINSNLEN)) {
        text_add_string(listing->out, "\tilen: ");
        text_add_unsigned(listing->out, code.size, 0);
    }
    text_add_char(listing->out, '\n');
}

static void begin_branch(const struct branch_listing *listing, const struct span_cursor *cursor,
                         struct bytes code)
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

/* Writes VALUE at NEXT and returns its end. The usual ones take no branch on their number of digits. */
static ALWAYS_INLINE char *put_number(char *next, uint64_t value)
{
    if (LIKELY(value < 1000)) {
        uint32_t small = (uint32_t)value, zeros = (uint32_t)((small < 100) + (small < 10));
        uint32_t digits = 0x303030 | small / 100 | small / 10 % 10 << 8 | small % 10 << 16;
        memcpy(next, &(uint32_t){htole32(digits >> 8 * zeros)}, sizeof(uint32_t));
        return next + 3 - zeros;
    }
    char *end = next + 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > next; value /= 10)
        *--digit = (char)('0' + value % 10);
    return end;
}

static ALWAYS_INLINE char *put_string(char *next, const char *string)
{
    return mempcpy(next, string, strlen(string));
}

static ALWAYS_INLINE char *put_ipc(char *next, unsigned instructions, unsigned cycles)
{
    /* perf prints a float with "%.2f". Only at a tie can the float's own error change how that rounds. */
    unsigned twice = instructions * 200 / cycles, hundredths = (twice + 1) / 2;
    if (UNLIKELY(instructions > 200 || (twice & (twice * cycles == instructions * 200))))
        hundredths = (unsigned)lrint((double)((float)instructions / (float)cycles) * 100);
    *next++ = ' ';
    next = put_number(next, hundredths / 100);
    *next++ = '.';
    *next++ = (char)('0' + hundredths / 10 % 10);
    *next++ = (char)('0' + hundredths % 10);
    return put_string(next, " IPC");
}

static void add_outcome(struct branch_listing *listing, const struct branch_entry *entry,
                        unsigned instructions)
{
    char *next = text_reserve(listing->out, OUTCOME_MAX_SIZE);
    static const struct {
        char text[15];
        uint8_t size;
    } predictions[] = {{"#", 1}, {"# MISPRED", 9}, {"# PRED", 6}, {"# PRED MISPRED", 14}};
    size_t prediction = entry->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED);
    memcpy(next, &predictions[prediction], sizeof(predictions[0]));
    next += predictions[prediction].size;
    if (entry->flags & BRANCH_IN_TRANSACTION)
        next = put_string(next, " INTX");
    if (entry->flags & BRANCH_ABORTS_TRANSACTION)
        next = put_string(next, " ABORT");
    unsigned cycles = branch_cycles(entry);
    if (cycles) {
        listing->cycles += cycles;
        next = put_string(put_number(put_string(next, " "), cycles), " cycles [");
        next = put_string(put_number(next, listing->cycles), "]");
        if (instructions)
            next = put_ipc(next, instructions, cycles);
    }
    *next++ = '\n';
    listing->out->size = (size_t)(next - listing->out->data);
}

static void finish_branch(struct branch_listing *listing, const struct branch_span *span,
                          unsigned instructions)
{
    const struct line *line = listing->line;
    if (listing->fields & FIELD(BRCNTR))
        line_add_branch_counters(line, span->entry, listing->out);
    add_outcome(listing, &line->sample->branches[span->entry], span->kind == SPAN_OLDEST ? 0 : instructions);
    if (listing->fields & FIELD(SRCCODE))
        add_source_code(listing, task_mapping(line->task, span->cpumode, span->last), span->last);
}

/* If no instruction starts at the branch, perf goes on to the end of the bytes that it fetched. */
static void add_overrun(struct branch_listing *listing, struct span_cursor *cursor)
{
    uint64_t end = cursor->last + FETCHED_PAST_BRANCH;
    while (cursor->address < end) {
        uint64_t address = cursor->last = cursor->address;
        cursor->arrived = false;
        const struct block *block = span_cursor_next(cursor);
        bool whole = block && address + block->size <= end;
        add_label(listing, cursor->mapping, address);
        add_instruction(listing, cursor, address,
                        whole ? (struct bytes){block_code(block), block->size} : (struct bytes){0});
        if (!whole)
            return;
        add_source_code(listing, cursor->mapping, address);
    }
}

/* The code up to a recorded branch. */
static struct span_end add_way_to_branch(struct branch_listing *listing, struct span_cursor *cursor)
{
    uint16_t count = 0;
    for (const struct block *block; (block = span_cursor_next(cursor));) {
        struct bytes code = {block_code(block)};
        for (size_t i = 0; i < block->count; i++, code.data += code.size) {
            uint64_t address = cursor->block_address + (uint64_t)(code.data - block_code(block));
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
        return (struct span_end){++count, .open = true};
    }
    add_overrun(listing, cursor);
    text_add_string(listing->out, "\tmismatch of LBR data and executable\n");
    return (struct span_end){count};
}

/* The code up to the sample. The stack may lag behind it, and then an unconditional branch is in the way. */
static void add_way_to_sample(struct branch_listing *listing, struct span_cursor *cursor)
{
    const struct sample *sample = listing->line->sample;
    uint64_t filter = sample->event->attr.branch_sample_type;
    bool all_recorded = !filter || (filter & PERF_SAMPLE_BRANCH_ANY);
    for (const struct block *block; (block = span_cursor_next(cursor));) {
        struct bytes code = {block_code(block)};
        for (size_t i = 0; i < block->count; i++, code.data += code.size) {
            uint64_t address = cursor->block_address + (uint64_t)(code.data - block_code(block));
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

static void explain_fault(const struct branch_listing *listing, const struct branch_span *span,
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
            warnings_add(printer->plan->warnings, WARNING_LEFT_OUT, "-v lists them",
                         "some blocks of branch stacks are left out because %s", causes[fault]);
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

static bool open_span(const struct branch_listing *listing, const struct branch_span *span,
                      struct span_cursor *cursor)
{
    const struct line *line = listing->line;
    enum span_fault fault = branch_span_open(span, line->printer->plan->blocks, line->task, cursor);
    if (fault)
        explain_fault(listing, span, fault);
    return !fault;
}

/* If the way to the sample cannot be shown, its own instruction still is. */
static void add_sampled_instruction(struct branch_listing *listing)
{
    const struct line *line = listing->line;
    uint64_t ip = line->sample->ip;
    struct branch_span span = branch_span_at(line->printer->plan->machine, ip);
    struct span_cursor cursor;
    if (!open_span(listing, &span, &cursor))
        return;
    const struct block *block = span_cursor_next(&cursor);
    add_instruction(listing, &cursor, ip,
                    block ? (struct bytes){block_code(block), block->size} : (struct bytes){0});
    add_source_code(listing, cursor.mapping, ip);
}

static NOINLINE struct span_end render_span(struct branch_listing *listing, const struct branch_span *span)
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
        add_sampled_instruction(listing);
    return (struct span_end){0};
}

static ALWAYS_INLINE struct text_key span_key(const struct line *line, const struct branch_span *span)
{
    struct text_key key = line_key(line, TEXT_BRANCH_SPAN, span->cpumode, span->start);
    key.style |= (uint32_t)(span->last - span->start) << 16;
    if (span->kind == SPAN_FINAL)
        key.context = line->sample->event->index + 1;
    return key;
}

/* The entry's detail is the size of the label at the start of its text. */
static NOINLINE const struct cached_text *cache_span(const struct line *line, const struct branch_span *span,
                                                     struct text *scratch)
{
    const struct mapping *mapping = task_mapping(line->task, span->cpumode, span->start);
    struct branch_listing listing = {line, scratch, line->layout->fields};
    struct span_summary summary = {mapping ? mapping_position(mapping, span->start) : 0};
    size_t start = scratch->size;
    text_add(scratch, &summary, sizeof(summary));
    struct span_cursor cursor;
    if (span->kind == SPAN_FINAL || !branch_span_open(span, line->printer->plan->blocks, line->task, &cursor))
        add_label(&listing, mapping, span->start);
    size_t label_size = scratch->size - start - sizeof(summary);
    listing.label_count = 0;
    summary.end = render_span(&listing, span);
    summary.label = listing.label;
    summary.simple = !listing.label_count && (summary.end.open || !summary.end.instructions);
    memcpy(scratch->data + start, &summary, sizeof(summary));
    struct text_key key = span_key(line, span);
    struct cached_text *entry = text_cache_keep(&line->printer->cache, &key, scratch, start);
    entry->detail = label_size & INT32_MAX;
    scratch->size = start;
    return entry;
}

static struct span_end add_cached_span(struct branch_listing *listing, const struct branch_span *span)
{
    struct text_key key = span_key(listing->line, span);
    const struct cached_text *entry = text_cache_find(&listing->line->printer->cache, &key);
    if (UNLIKELY(!entry))
        entry = cache_span(listing->line, span, listing->out);
    struct span_summary summary;
    memcpy(&summary, entry->data, sizeof(summary));
    uint64_t length = span->kind == SPAN_FINAL ? 0 : span->last - span->start;
    bool labelled = label_covers(listing->label, summary.position);
    /* A label may hold for the whole span, or for none of it. Anything between is too rare to keep. */
    if (!summary.simple || (labelled ? !label_covers(listing->label, summary.position + length)
                                     : listing->label.start - summary.position <= length))
        return render_span(listing, span);
    cached_text_add(listing->out, entry, sizeof(summary) + (labelled ? entry->detail : 0));
    if (!labelled && entry->detail)
        listing->label = summary.label;
    return summary.end;
}

void write_branch_code(const struct line *line, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    if (!line->sample->branch_count)
        return;
    struct branch_listing listing = {line, out, line->layout->fields};
    bool repeatable = !(listing.fields & FIELD(SRCCODE)) && !plan->settings->verbose;
    text_add_char(out, '\n');
    struct branch_walk walk =
        branch_walk_start(plan->machine, line->task, line->sample, plan->settings->max_blocks);
    while (!walk.done) {
        struct branch_span spans[SPAN_BATCH];
        size_t count = branch_walk_take(&walk, spans, SPAN_BATCH);
        for (size_t i = 0; i < count; i++) {
            struct text_key key = span_key(line, &spans[i]);
            text_cache_prefetch_slot(&line->printer->cache, &key);
        }
        for (size_t i = 0; i < count; i++) {
            struct text_key key = span_key(line, &spans[i]);
            text_cache_prefetch(&line->printer->cache, &key);
        }
        for (size_t i = 0; i < count; i++) {
            const struct branch_span *span = &spans[i];
            bool cached =
                repeatable && !span->fault && (span->kind != SPAN_FINAL || span->last == line->sample->ip);
            struct span_end end = cached ? add_cached_span(&listing, span) : render_span(&listing, span);
            if (end.open)
                finish_branch(&listing, span, end.instructions);
        }
    }
}
