#include "profile/figures.h"

enum {
    PERCENT_WIDTH = 8,
    COUNT_WIDTH = 12,
    TIME_WIDTH = 10,
};

struct figure_columns figures_choose(const struct ranking *ranking, const struct profile *profile,
                                     struct figure_options options)
{
    bool children = ranking->options.children, is_trace = ranking_is_of_trace(ranking, profile);
    bool has_calls = is_trace && ranking->paths->has_calls,
         has_times = has_calls && ranking->paths->has_times;
    const struct {
        bool is_shown;
        struct figure_column column;
    } all[] = {
        {children, {FIGURE_CHILDREN, "Children", PERCENT_WIDTH}},
        {true, {FIGURE_SELF, children ? "Self" : "Overhead", PERCENT_WIDTH}},
        {options.samples, {FIGURE_SAMPLES, is_trace ? "Instructions" : "Samples", COUNT_WIDTH}},
        {options.period, {FIGURE_PERIOD, "Period", COUNT_WIDTH}},
        {has_calls, {FIGURE_CALLS, "Calls", MAX(decimal_digits(ranking->totals[0].calls), 5)}},
        {has_times && children, {FIGURE_TOTAL_TIME, "Total time", TIME_WIDTH}},
        {has_times, {FIGURE_SELF_TIME, "Self time", TIME_WIDTH - 1}},
    };
    struct figure_columns columns = {0};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (all[i].is_shown)
            columns.items[columns.count++] = all[i].column;
    return columns;
}

void figure_write(const struct figure_column *column, const struct ranking *ranking, size_t event,
                  struct cost self, struct cost total, struct text *out)
{
    enum figure figure = column->figure;
    if (figure <= FIGURE_SELF) {
        text_add_hundredths(out, ranking_percent(ranking, event, figure == FIGURE_SELF ? self : total),
                            column->width - 1);
        text_add_char(out, '%');
    } else if (figure <= FIGURE_CALLS) {
        text_add_unsigned(out,
                          figure == FIGURE_SAMPLES  ? self.samples
                          : figure == FIGURE_PERIOD ? self.period
                                                    : self.calls,
                          column->width);
    } else {
        text_add_duration(out, figure == FIGURE_SELF_TIME ? self.time : total.time, column->width);
    }
}

void text_add_duration(struct text *out, uint64_t nanoseconds, int width)
{
    static const char *const units[] = {"ns", "us", "ms", "s "};
    /* The clock has not moved, which does not mean that no time has passed. */
    if (!nanoseconds) {
        text_add_name(out, "-", width);
        return;
    }
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    text_printf(out, "%*.*f %s", MAX(width - 3, 0),
                !unit || value >= 99.95 ? 0
                : value >= 9.995        ? 1
                                        : 2,
                value, units[unit]);
}
