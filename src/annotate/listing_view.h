/* A listing together with the table and measure that give it its numbers, and the parts of its lines. */
#pragma once

#include "annotate/branch_columns.h"
#include "profile/table.h"

/* Which instructions show their offset. */
enum offsets {
    OFFSETS_OF_TARGETS,
    OFFSETS_OF_CALLS_TOO,
    OFFSETS_OF_ALL,
};

/* What stands before the rows in the browser's layout. */
struct label_options {
    enum offsets offsets;
    bool addresses;    /* of all instructions, whose operands are then as the disassembler gives them */
    bool jump_counts;  /* how many jumps lead to each target */
    bool line_numbers; /* of source */
};

/* What the command line asks of every view. */
struct view_options {
    struct measure measure;
    bool raw_code;    /* show the bytes of each instruction */
    bool print_lines; /* sum up by source line, and name the lines of hot instructions */
    bool full_paths;
    bool color;
    bool hide_source; /* at first, in the views that can switch */
    bool hide_arrows;
    struct label_options labels;
    double least_total; /* the share that a function needs with its callees to be in a page with call paths */
};

struct listing_view {
    const struct table *table;
    const struct listing *listing;
    struct measure measure;
    int measure_width; /* of one event's numbers */
    struct branch_columns columns;
};

struct listing_view listing_view_make(const struct profile *profile, const struct table *table,
                                      const struct listing *listing, struct measure measure);

/* The percentage of INSTRUCTION in COLUMN, and the largest in any column. */
double listing_view_percent(const struct listing_view *shown, const struct table_column *column,
                            const struct instruction *instruction);
double listing_view_peak(const struct listing_view *shown, const struct instruction *instruction);

/* Appends the number that COLUMN shows for INSTRUCTION. */
void listing_view_write_measure(const struct listing_view *shown, const struct table_column *column,
                                const struct instruction *instruction, struct text *out);

struct label_widths {
    int jumps, place;
};

/* The widths that the labels of LISTING need, if they show offsets in LEAST columns. */
struct label_widths measure_labels(const struct listing *listing, struct label_options options, int least);

/* Appends the label of ROW and a space, or as many spaces. */
void write_label(const struct listing *listing, const struct row *row, struct label_options options,
                 struct label_widths widths, struct text *out);

/* Appends the bytes of INSTRUCTION in hexadecimal, padded as for one of WIDTH bytes. */
void write_code(const struct instruction *instruction, int width, struct text *out);

/* Appends the mnemonic of INSTRUCTION and OPERANDS, which start in the same column on every line. */
void write_instruction(const struct instruction *instruction, int mnemonic_width, const char *operands,
                       struct text *out);

/* Appends perf's "Samples: 2K of event 'cycles'". */
void write_sample_count(const struct table *table, uint64_t samples, struct text *out);

/* Appends perf's "Samples: 2K of event 'cycles', 4000 Hz, Event count (approx.): 624250000". */
void write_table_title(const struct table *table, struct text *out);

/* Appends "5,574 instructions traced" or "2,612 samples of cycles". */
void write_table_summary(const struct profile *profile, const struct table *table, struct text *out);

/* The arrow for DIRECTION and a space, in UTF-8. */
const char *direction_arrow(enum direction direction);
