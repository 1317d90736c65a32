#include "answers/call_tables.h"

#include "answers/phrases.h"
#include "check/words.h"
#include "profile/figures.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TIME_WIDTH = 10,
    COUNT_WIDTH = 13,
    BAR_WIDTH = 40,
    MOST_RELATIVES = 15,
    FINE_TICK = 100,   /* only counts of cycles give steps of fewer nanoseconds */
    WAITING_TIME = 10, /* code that takes more nanoseconds than this for each instruction is waiting */
};

static const unsigned percents[] = {50, 99, 100};

static bool is_timed(const struct call_census *census, const struct call_figures *figures)
{
    return clock_can_time(census->tick, tally_percentile(&figures->times, 50));
}

static int compare_costs(const struct call_census *census, struct call_cost left, struct call_cost right)
{
    if (left.time != right.time && clock_can_time(census->tick, MAX(left.time, right.time)))
        return COMPARE(right.time, left.time);
    return COMPARE(right.instructions, left.instructions);
}

bool ranks_by_instructions(const struct call_census *census)
{
    return !census->tick || (census->tick >= FINE_TICK && !is_timed(census, &census->chosen));
}

/* A call that has waited would be lost among the others by its instructions alone. */
static uint64_t rank_of(const struct call_census *census, struct call_cost cost)
{
    return MAX(cost.instructions, (cost.time - MIN(cost.time, 2 * census->tick)) / WAITING_TIME);
}

int compare_call_costs(const struct call_census *census, bool by_instructions, struct call_cost left,
                       struct call_cost right)
{
    return by_instructions ? COMPARE(rank_of(census, right), rank_of(census, left))
                           : compare_costs(census, left, right);
}

static void say_clock(struct text *out, const struct call_census *census)
{
    if (census->tick) {
        text_add_string(out, "The trace's clock moves in steps of ");
        say_duration(out, census->tick);
        text_add_string(out, ", which is coarser than most of these calls.\n"
                             "Calls that it cannot time are ranked by instructions.\n");
    } else {
        text_add_string(
            out, "The trace has no clock that moves within its calls, so they are ranked by instructions.\n");
    }
    if (!census->tick || census->tick >= FINE_TICK)
        text_add_string(out, "For a finer clock, record with intel_pt/cyc/, cs_etm/timestamp/ or 'retread "
                             "capture --cycles'.\n");
}

static int compare_functions(const struct call_census *census, const struct called_function *left,
                             const struct called_function *right, struct call_cost of_left,
                             struct call_cost of_right)
{
    int order = compare_costs(census, of_left, of_right);
    if (order)
        return order;
    const struct symbol *first = left->place.symbol, *second = right->place.symbol;
    order = strcmp(first ? symbol_name(first) : "", second ? symbol_name(second) : "");
    return order ? order : COMPARE(left->place.address, right->place.address);
}

/* A census, and where in a function the cost lies by which to order it. */
struct function_order {
    const struct call_census *census;
    size_t offset;
};

static int compare_by_offset(const void *a, const void *b, void *context)
{
    const struct function_order *order = context;
    const struct called_function *left = *(struct called_function *const *)a,
                                 *right = *(struct called_function *const *)b;
    return compare_functions(order->census, left, right,
                             *(const struct call_cost *)(const void *)((const char *)left + order->offset),
                             *(const struct call_cost *)(const void *)((const char *)right + order->offset));
}

static void sort_functions(struct call_census *census, size_t offset)
{
    if (census->functions.items)
        qsort_r(census->functions.items, census->functions.count, sizeof(*census->functions.items),
                compare_by_offset, &(struct function_order){census, offset});
}

static void end_row(struct text *out, const struct called_function *function)
{
    text_add_string(out, "  ");
    say_function(out, function->place);
    say_file(out, function->place);
    text_add_char(out, '\n');
}

static void write_row(struct text *out, const struct call_census *census,
                      const struct called_function *function, int cut_width)
{
    const struct call_figures *figures = &function->figures;
    text_add_unsigned(out, figures->times.count, 9);
    text_add_unsigned(out, figures->cut, cut_width);
    for (size_t i = 0; i <= ARRAY_SIZE(percents); i++) {
        const struct number_tally *tally = census->tick ? &figures->times : &figures->instructions;
        uint64_t value = i              ? tally_percentile(tally, percents[i - 1])
                         : census->tick ? figures->total.time
                                        : figures->total.instructions;
        if (!figures->times.count)
            text_add_name(out, "-", census->tick ? TIME_WIDTH : COUNT_WIDTH);
        else if (census->tick)
            say_time(out, census->tick, value, TIME_WIDTH);
        else
            text_add_unsigned(out, value, COUNT_WIDTH);
    }
    if (census->tick)
        text_add_unsigned(out, figures->total.instructions, COUNT_WIDTH + 1);
    end_row(out, function);
}

void write_function_table(struct call_census *census, struct text *out)
{
    sort_functions(census, offsetof(struct called_function, figures.total));
    uint64_t calls = 0, untimed = 0, most_cut = 0;
    vec_for_each (function, &census->functions) {
        const struct call_figures *figures = &(*function)->figures;
        calls += figures->times.count;
        most_cut = MAX(most_cut, figures->cut);
        untimed += is_timed(census, figures) ? 0 : figures->times.count;
    }
    if (untimed * 2 > calls || !census->tick) {
        say_clock(out, census);
        text_add_string(out, census->tick ? "\n" : "The figures are instructions.\n\n");
    }
    int width = census->tick ? TIME_WIDTH : COUNT_WIDTH;
    const int cut_width = MAX(snprintf(NULL, 0, " %" PRIu64, most_cut), 5);
    text_printf(out, "%9s%*s%*s%*s%*s%*s%s  Function\n", "Calls", cut_width, "Cut", width, "Total", width,
                "Median", width, "99%", width, "Longest", census->tick ? "  Instructions" : "");
    vec_for_each (function, &census->functions)
        if ((*function)->figures.times.count || (*function)->figures.cut)
            write_row(out, census, *function, cut_width);
}

void write_headline(const struct call_census *census, const char *name, struct text *out)
{
    static const char *const titles[] = {"median ", ", 99% ", ", longest "};
    const struct call_figures *figures = &census->chosen;
    text_add_name(out, name, 0);
    text_add_string(out, ": ");
    add_count(out, figures->times.count, "call");
    for (size_t i = 0; i < ARRAY_SIZE(percents) && figures->times.count && census->tick; i++) {
        text_printf(out, "%s%s", i ? "" : ", ", titles[i]);
        say_time(out, census->tick, tally_percentile(&figures->times, percents[i]), 0);
    }
    text_add_char(out, '\n');
    if (figures->times.count && !is_timed(census, figures)) {
        text_add_string(out, "In instructions: ");
        for (size_t i = 0; i < ARRAY_SIZE(percents); i++) {
            text_add_string(out, titles[i]);
            text_add_with_commas(out, tally_percentile(&figures->instructions, percents[i]));
        }
        text_add_char(out, '\n');
        say_clock(out, census);
    }
    if (figures->cut) {
        add_count(out, figures->cut, "more call");
        text_printf(out, " %s cut, as by a gap or the end of the trace, and not in the figures.\n",
                    figures->cut == 1 ? "is" : "are");
    }
}

static void write_cpu_time(const struct call_census *census, struct text *out)
{
    uint64_t away = 0, total = census->chosen.total.time;
    struct hashmap covered = {0}; /* the end of each thread's latest outermost call */
    vec_for_each (call, &census->calls) {
        uint32_t tid = (uint32_t)call->task->tid;
        if (!call->passes || call->is_cut || !call->cost.time ||
            call->start < (uintptr_t)hashmap_get(&covered, tid))
            continue;
        hashmap_put(&covered, tid, (void *)(uintptr_t)(call->start + call->cost.time));
        away += census_time_off_cpu(census, call);
    }
    hashmap_free(&covered);
    text_add_string(out, "In all ");
    say_instructions(out, census->chosen.total.instructions);
    if (!clock_can_time(census->tick, total)) {
        text_add_string(out, ".\n");
        return;
    }
    text_add_string(out, " in ");
    say_duration(out, total);
    if (!census->has_switches) {
        text_add_string(out, ". For the time off the CPU, record with --switch-events.\n");
    } else if (!away) {
        text_add_string(out, ", all of it on the CPU.\n");
    } else {
        text_add_string(out, ": ");
        say_time(out, census->tick, total - MIN(away, total), 0);
        text_add_string(out, " on the CPU, and ");
        say_duration(out, away);
        text_add_string(out, " off it.\n");
    }
}

/* Each row has the calls below a power of two. */
static void write_histogram(const struct call_census *census, struct text *out)
{
    bool by_time = is_timed(census, &census->chosen);
    const struct number_tally *tally = by_time ? &census->chosen.times : &census->chosen.instructions;
    uint64_t rows[64] = {0}, most = 1;
    size_t first = ARRAY_SIZE(rows), last = 0;
    vec_for_each (entry, &tally->entries) {
        uint64_t value = MAX(entry->value, by_time ? census->tick : 1);
        last = MIN((size_t)(64 - __builtin_clzll(value)), ARRAY_SIZE(rows) - 1);
        first = MIN(first, last);
        rows[last] += entry->count;
        most = MAX(most, rows[last]);
    }
    text_printf(out, "\n%*s    Calls\n", COUNT_WIDTH + 6, by_time ? "Duration" : "Instructions");
    for (size_t i = first; i <= last && i < ARRAY_SIZE(rows); i++) {
        text_add_string(out, "below ");
        if (by_time)
            text_add_duration(out, UINT64_C(1) << i, COUNT_WIDTH);
        else
            text_add_unsigned(out, UINT64_C(1) << i, COUNT_WIDTH);
        text_add_char(out, ' ');
        text_add_unsigned(out, rows[i], 8);
        text_fill(out, ' ', rows[i] ? 2 : 0);
        text_fill(out, '#', (ptrdiff_t)((rows[i] * BAR_WIDTH + most - 1) / most));
        text_add_char(out, '\n');
    }
}

static void write_relatives(struct call_census *census, bool callers, struct text *out)
{
    sort_functions(census, callers ? offsetof(struct called_function, as_caller.cost)
                                   : offsetof(struct called_function, as_callee.cost));
    size_t count = 0;
    vec_for_each (function, &census->functions) {
        const struct call_sum *sum = callers ? &(*function)->as_caller : &(*function)->as_callee;
        if (!sum->calls || count++ >= MOST_RELATIVES)
            continue;
        if (count == 1)
            text_printf(out, "\n%9s%*s  Instructions  %s\n", "Calls", TIME_WIDTH, "Total",
                        callers ? "Caller" : "Callee");
        text_add_unsigned(out, sum->calls, 9);
        if ((*function)->is_chosen) {
            text_add_name(out, "(recursion)", TIME_WIDTH + COUNT_WIDTH + 1);
        } else {
            say_time(out, census->tick, sum->cost.time, TIME_WIDTH);
            text_add_unsigned(out, sum->cost.instructions, COUNT_WIDTH + 1);
        }
        end_row(out, *function);
    }
    if (count > MOST_RELATIVES)
        text_printf(out, "%*sand %zu more\n", 9 + TIME_WIDTH + COUNT_WIDTH + 3, "", count - MOST_RELATIVES);
}

void write_call_details(struct call_census *census, struct text *out)
{
    if (census->chosen.times.count) {
        write_cpu_time(census, out);
        write_histogram(census, out);
    }
    write_relatives(census, true, out);
    write_relatives(census, false, out);
}
