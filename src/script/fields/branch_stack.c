/* The entries of a branch stack as addresses or symbols, and their counters. */
#include "decode/branch_stack/branch_stack.h"
#include "perfdata/features.h"
#include "script/records/names.h"
#include "script/writers.h"

static void add_entry_flags(struct text *out, const struct arch *arch, const struct branch_entry *entry)
{
    const char letters[] = {
        '/', "-MPP"[entry->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)],
        '/', entry->flags & BRANCH_IN_TRANSACTION ? 'X' : '-',
        '/', entry->flags & BRANCH_ABORTS_TRANSACTION ? 'A' : '-',
        '/',
    };
    if (UNLIKELY(entry->flags & BRANCH_NOT_TAKEN)) {
        text_add(out, letters, 2);
        text_add_char(out, 'N');
        text_add(out, letters + 2, sizeof(letters) - 2);
    } else {
        text_add(out, letters, sizeof(letters));
    }
    text_add_unsigned(out, branch_cycles(entry), 0);
    if (LIKELY(!(entry->flags >> 20 & 63))) {
        text_add_string(out, "//- ");
        return;
    }
    text_add_char(out, '/');
    text_add_string(out, branch_type_name(arch, entry->flags));
    text_add_char(out, '/');
    const char *speculation = branch_speculation_name(entry->flags);
    text_add_string(out, *speculation ? speculation : "-");
    text_add_char(out, ' ');
}

static void add_address(struct text *out, uint64_t address)
{
    text_add_string(out, "0x");
    text_add_hex(out, address, 0);
}

/* perf stops printing offsets for a file once it has read its symbols, as it does for the first sample there.
 */
static bool shows_offset(const struct line *line, const struct mapping *mapping)
{
    return mapping &&
           !((mapping->kernel || hashmap_get(&line->printer->visited_images, (uintptr_t)mapping->image)) &&
             image_has_elf_symbols(mapping->image));
}

/* One end of a branch, as whichever of brstack, brstacksym and brstackoff comes first among the fields. */
static NOINLINE void render_branch_end(const struct line *line, uint64_t address, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    field_set fields = line->layout->fields;
    struct place place = {address,
                          mapping_anywhere(plan->machine, line->task, line->sample->cpumode, address)};
    if (fields & FIELD(BRSTACK)) {
        add_address(out, address);
    } else if (fields & FIELD(BRSTACKSYM)) {
        place = place_in(place.mapping, address);
        place_add_symbol(out, &place, true);
    } else {
        add_address(out,
                    shows_offset(line, place.mapping) ? mapping_dso_offset(place.mapping, address) : address);
    }
    place_add_dso(out, plan, fields, &place);
}

static ALWAYS_INLINE void add_branch_end(const struct line *line, uint64_t address, bool plain,
                                         struct text *out)
{
    if (plain) {
        add_address(out, address);
        return;
    }
    struct text_key key = line_key_anywhere(line, TEXT_BRANCH_PAIR, address);
    key.context = line->printer->visited_images.count;
    if (text_cache_copy(&line->printer->cache, &key, out))
        return;
    size_t start = out->size;
    render_branch_end(line, address, out);
    text_cache_keep(&line->printer->cache, &key, out, start);
}

void write_branch_stack(const struct line *line, struct text *out)
{
    field_set fields = line->layout->fields;
    bool plain = (fields & FIELD(BRSTACK)) && !(fields & FIELD(DSO));
    bool spaced = (fields & FIELD(BRSTACK)) || !(fields & FIELD(BRSTACKSYM));
    for (size_t i = 0; i < line->sample->branch_count; i++) {
        const struct branch_entry *entry = &line->sample->branches[i];
        if (spaced)
            text_add_char(out, ' ');
        add_branch_end(line, entry->from, plain, out);
        text_add_char(out, '/');
        add_branch_end(line, entry->to, plain, out);
        add_entry_flags(out, line->printer->plan->arch, entry);
    }
}

static bool is_counted(const struct event *event)
{
    return event->attr.branch_sample_type & BRANCH_SAMPLE_COUNTERS;
}

/* The first event that is counted at branches and has the name of EVENT. */
static const struct event *first_namesake(const struct recording *recording, const struct event *event)
{
    for (size_t i = 0; i < event->index; i++) {
        const struct event *other = recording_event(recording, i);
        if (is_counted(other) && strcmp(other->name, event->name) == 0)
            return other;
    }
    return event;
}

/* Each name of a counted event has an abbreviation: A to Z, then A0 to Z9. */
static void add_abbreviation(struct text *out, const struct recording *recording, const struct event *event)
{
    size_t number = 0;
    for (size_t i = first_namesake(recording, event)->index; i-- > 0;) {
        const struct event *other = recording_event(recording, i);
        number += is_counted(other) && first_namesake(recording, other) == other;
    }
    text_add_char(out, (char)('A' + number % 26));
    if (number >= 26)
        text_add_unsigned(out, number / 26 - 1, 0);
}

void write_counter_legend(const struct line *line, struct text *out)
{
    const struct recording *recording = line->printer->plan->recording;
    text_add_string(out, "# Branch counter abbr list:\n");
    for (size_t i = 0; i < recording_event_count(recording); i++) {
        const struct event *event = recording_event(recording, i);
        if (!is_counted(event))
            continue;
        text_add_string(out, "# ");
        text_add_name(out, event->name, 0);
        text_add_string(out, " = ");
        add_abbreviation(out, recording, event);
        text_add_char(out, '\n');
    }
    text_add_string(out, "# '-' No event occurs\n"
                         "# '+' Event occurrences may be lost due to branch counter saturated\n");
}

static const struct event *group_of(const struct event *event)
{
    return event->leader ? event->leader : event;
}

void line_add_branch_counters(const struct line *line, size_t index, struct text *out)
{
    const struct plan *plan = line->printer->plan;
    const struct sample *sample = line->sample;
    const char *capability =
        features_capability(recording_features(plan->recording), NULL, "branch_counter_width");
    unsigned long width = capability ? MIN(strtoul(capability, NULL, 10), 8) : 0;
    uint64_t counters = sample->branch_counters ? sample->branch_counters[index] : 0;
    text_add_string(out, "br_cntr: ");
    for (size_t i = group_of(sample->event)->index; i < recording_event_count(plan->recording); i++) {
        const struct event *event = recording_event(plan->recording, i);
        if (!is_counted(event) || group_of(event) != group_of(sample->event))
            continue;
        uint64_t count = counters & ((UINT64_C(1) << width) - 1);
        counters >>= width;
        if (plan->settings->verbose) {
            text_add_name(out, event->name, 0);
            text_printf(out, " %u ", (unsigned)count);
        }
        for (; !plan->settings->verbose && count; count--)
            add_abbreviation(out, plan->recording, event);
    }
    text_add_char(out, '\t');
}
