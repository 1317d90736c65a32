/* A report as text, in the layout of perf report --stdio. */
#pragma once

#include "base/output.h"
#include "profile/figures.h"
#include "report/graph_text.h"

struct report_look {
    struct figure_options figures;
    struct graph_options graph;
    /* The one name that a filter lets pass, or NULL. Its column is then left out. */
    const char *only_comm, *only_dso, *only_symbol;
    const char *times;   /* the value of --time, or NULL */
    size_t most_entries; /* of each table; 0 is all */
};

/* Writes the entries of each of TABLES, ranked by OPTIONS. */
void print_report(const struct profile *profile, const struct tables *tables,
                  const struct ranking_options *options, const struct report_look *look,
                  struct output *output);
