#include "annotate/listing_view.h"

#include <inttypes.h>

struct listing_view listing_view_make(const struct profile *profile, const struct table *table,
                                      const struct listing *listing, struct measure measure)
{
    return (struct listing_view){table, listing, measure, measure_width(measure, table),
                                 branch_columns(profile, listing)};
}

double listing_view_percent(const struct listing_view *shown, const struct table_column *column,
                            const struct instruction *instruction)
{
    return measure_percent(shown->measure, column, shown->listing->function, instruction->site->hits);
}

double listing_view_peak(const struct listing_view *shown, const struct instruction *instruction)
{
    return measure_peak(shown->measure, shown->table, shown->listing->function, instruction->site->hits);
}

void listing_view_write_measure(const struct listing_view *shown, const struct table_column *column,
                                const struct instruction *instruction, struct text *out)
{
    measure_write(shown->measure, column, shown->listing->function, instruction->site->hits,
                  shown->measure_width, out);
}

struct label_widths measure_labels(const struct listing *listing, struct label_options options, int least)
{
    uint32_t jumps = 0, line = 0;
    vec_for_each (row, &listing->rows) {
        jumps = MAX(jumps, row->instruction->jump_sources);
        line = MAX(line, row->source_line);
    }
    uint64_t last = vec_last(&listing->instructions)->offset + (options.addresses ? listing->address : 0);
    int place = MAX(hex_digits(last), options.line_numbers ? decimal_digits(line) : 0);
    return (struct label_widths){options.jump_counts ? decimal_digits(jumps) + 1 : 0, MAX(place, least)};
}

void write_label(const struct listing *listing, const struct row *row, struct label_options options,
                 struct label_widths widths, struct text *out)
{
    const struct instruction *instruction = row->instruction;
    size_t end = out->size + (size_t)(widths.jumps + widths.place + 2);
    if (options.jump_counts && !row->source && instruction->jump_sources) {
        text_add_unsigned(out, instruction->jump_sources, widths.jumps - 1);
        text_add_char(out, ' ');
    } else {
        text_fill(out, ' ', widths.jumps);
    }
    if (row->source) {
        if (options.line_numbers)
            text_add_unsigned(out, row->source_line, widths.place);
    } else if (options.addresses || instruction->jump_sources || options.offsets == OFFSETS_OF_ALL ||
               (options.offsets == OFFSETS_OF_CALLS_TOO && instruction->kind == INSN_CALL)) {
        text_add_hex(out, (options.addresses ? listing->address : 0) + instruction->offset, widths.place);
        text_add_char(out, ':');
    }
    text_fill(out, ' ', (ptrdiff_t)(end - out->size));
}

void write_code(const struct instruction *instruction, int width, struct text *out)
{
    for (size_t i = 0; i < instruction->length; i++) {
        text_add_zero_padded_hex(out, instruction->code[i], 2);
        text_add_char(out, ' ');
    }
    text_fill(out, ' ', 3 * (width - instruction->length) + 1);
}

void write_instruction(const struct instruction *instruction, int mnemonic_width, const char *operands,
                       struct text *out)
{
    text_add(out, instruction->text, instruction->mnemonic_length);
    if (!*operands)
        return;
    text_fill(out, ' ', MAX(mnemonic_width - instruction->mnemonic_length, 0) + 1);
    text_add_string(out, operands);
}

void write_sample_count(const struct table *table, uint64_t samples, struct text *out)
{
    const char *unit = " KMG";
    double scaled = (double)samples;
    for (; scaled > 1000 && unit[1]; unit++)
        scaled /= 1000;
    text_printf(out, "Samples: %" PRIu64 "%c of event%s '", (uint64_t)scaled, *unit,
                table->columns.count > 1 ? "s" : "");
    text_add_name(out, table->name, 0);
    text_add_char(out, '\'');
}

void write_table_title(const struct table *table, struct text *out)
{
    uint64_t samples = 0, period = 0;
    vec_for_each (column, &table->columns) {
        samples += column->total.samples;
        period += column->total.period;
    }
    write_sample_count(table, samples, out);
    text_printf(out, ", %" PRIu64 " Hz, Event count (approx.): %" PRIu64,
                (uint64_t)table->columns.items[0].event->attr.sample_freq, period);
}

void write_table_summary(const struct profile *profile, const struct table *table, struct text *out)
{
    uint64_t samples = 0;
    vec_for_each (column, &table->columns)
        samples += column->total.samples;
    text_add_with_commas(out, samples);
    if (table->columns.count == 1 && table->columns.items[0].event == profile->traced) {
        text_add_string(out, " instructions traced");
        return;
    }
    text_add_string(out, " samples of ");
    text_add_name(out, table->name, 0);
}

const char *direction_arrow(enum direction direction)
{
    static const char *const arrows[] = {[DIRECTION_NONE] = "  ",
                                         [DIRECTION_UP] = "↑ ",
                                         [DIRECTION_DOWN] = "↓ ",
                                         [DIRECTION_OUT] = "→ ",
                                         [DIRECTION_BACK] = "← "};
    return arrows[direction];
}
