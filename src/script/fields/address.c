/* The fields about a sample's own addresses: symbols, source and the instruction. */
#include "debuginfo/source.h"
#include "script/writers.h"

static struct place ip_place(const struct line *line)
{
    return place_find(line->task, line->sample->cpumode, line->sample->ip);
}

/* Appends what RENDER makes of the sample's ip, which it does once for each address. */
static ALWAYS_INLINE void write_cached(const struct line *line, enum text_kind kind, field_writer *render,
                                       struct text *out)
{
    struct text_key key = line_key(line, kind, line->sample->cpumode, line->sample->ip);
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    render(line, out);
    text_cache_keep(&line->printer->cache, &key, out, start);
}

static void render_location(const struct line *line, struct text *out)
{
    struct place place = ip_place(line);
    text_add_char(out, ' ');
    place_add(out, line->printer->plan, line->layout->fields, &place);
}

static void render_srcline(const struct line *line, struct text *out)
{
    struct place place = ip_place(line);
    place_add_srcline(out, line->printer->plan, "\n  ", &place);
}

static void render_ip(const struct line *line, struct text *out)
{
    render_location(line, out);
    if (line->layout->fields & FIELD(SRCLINE))
        render_srcline(line, out);
}

static bool shows_call_chain(const struct line *line)
{
    return line->layout->has_call_chains && line->sample->callchain;
}

void write_ip(const struct line *line, struct text *out)
{
    if (shows_call_chain(line))
        write_call_chain(line, out);
    else
        write_cached(line, TEXT_IP, render_ip, out);
}

void write_branch_source(const struct line *line, struct text *out)
{
    if (shows_call_chain(line))
        write_call_chain(line, out);
    else
        write_cached(line, TEXT_BRANCH_SOURCE, render_location, out);
}

void write_branch_srcline(const struct line *line, struct text *out)
{
    if (!shows_call_chain(line))
        write_cached(line, TEXT_SRCLINE, render_srcline, out);
}

static void render_addr(const struct line *line, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    struct place place =
        place_find_anywhere(plan->machine, line->task, line->sample->cpumode, line->sample->addr);
    place_add(out, plan, line->layout->fields, &place);
}

void write_addr(const struct line *line, struct text *out)
{
    /* Not cached: the addresses of data seldom repeat. */
    if (line->layout->addr_is_code)
        render_addr(line, out);
    else
        text_add_hex(out, line->sample->addr, 16);
}

void write_branch_target(const struct line *line, struct text *out)
{
    struct text_key key = line_key_anywhere(line, TEXT_ADDR, line->sample->addr);
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    text_add_string(out, " => ");
    render_addr(line, out);
    text_cache_keep(&line->printer->cache, &key, out, start);
}

static void render_instruction(const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    const struct mapping *mapping = task_mapping(line->task, sample->cpumode, sample->ip);
    uint8_t buffer[INSN_MAX_LENGTH];
    struct bytes code = sample_instruction(line->sample, line->task, buffer);
    enum isa isa = sample->isa || !mapping ? sample->isa : mapping_isa(mapping, sample->ip);
    add_instruction_fields(out, line->layout->fields, line->printer->disassembler, line->task, mapping, isa,
                           code, sample->ip);
}

void write_insn(const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    /* The text of a Thumb instruction depends on the IT before it, so the disassembler must see each. */
    if (sample->isa == ISA_T32) {
        render_instruction(line, out);
        return;
    }
    struct text_key key = line_key(line, TEXT_INSTRUCTION, sample->cpumode, sample->ip);
    key.context = sample->isa | (uint32_t)sample->instruction.size << 8;
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    render_instruction(line, out);
    text_cache_keep(&line->printer->cache, &key, out, start);
}

void write_newline(UNUSED const struct line *line, struct text *out)
{
    text_add_char(out, '\n');
}

void line_add_source_code(const struct line *line, const struct place *place, struct text *out)
{
    struct hashmap *shown_sources = &line->printer->shown_sources;
    struct source_line source, *shown = hashmap_get(shown_sources, (uint32_t)line->sample->tid);
    if (!shown)
        hashmap_put(shown_sources, (uint32_t)line->sample->tid, shown = xcalloc(1, sizeof(*shown)));
    if (!place->mapping)
        return;
    source_warn_of_image(place->mapping->image);
    if (!place_source(place, &source) ||
        (shown->path && shown->line == source.line && strcmp(shown->path, source.path) == 0))
        return;
    struct bytes code;
    if (!source_text(place->mapping->image, source, &code))
        return;
    *shown = source;
    text_add_char(out, '|');
    text_add_unsigned(out, source.line, -8);
    text_add_char(out, ' ');
    text_add_laid_out(out, (const char *)code.data, code.size);
    text_add_char(out, '\n');
}

void write_srccode(const struct line *line, struct text *out)
{
    const struct sample *sample = line->sample;
    struct place place = {sample->ip, task_mapping(line->task, sample->cpumode, sample->ip)};
    line_add_source_code(line, &place, out);
}
