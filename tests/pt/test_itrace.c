/* The text of --itrace. */
#include "flow/itrace.h"
#include "support/test.h"

#include <string.h>

static struct itrace parsed(const char *text)
{
    struct itrace itrace = {0};
    assert_null(itrace_parse(text, &itrace));
    return itrace;
}

/* The letters of the switches that TEXT turns on. */
static void expect_switches(const char *text, const char *letters)
{
    struct itrace it = parsed(text);
    const bool on[] = {it.instructions,
                       it.cycles,
                       it.branches,
                       it.calls,
                       it.returns,
                       it.transactions,
                       it.ptwrites,
                       it.power,
                       it.pebs,
                       it.interrupts,
                       it.errors,
                       it.callchain,
                       it.add_callchain,
                       it.last_branches,
                       it.add_last_branches,
                       it.approximate_ipc,
                       it.timeless,
                       it.trace_time,
                       it.first_level_cache,
                       it.last_level_cache,
                       it.tlb,
                       it.remote_accesses,
                       it.memory};
    char found[ARRAY_SIZE(on) + 1] = "", *next = found;
    for (size_t i = 0; i < ARRAY_SIZE(on); i++)
        if (on[i])
            *next++ = "iybcrxwpoIegGlLAZTfmtaM"[i];
    assert_string_equal(found, letters);
}

TEST(each_letter_turns_on_its_switch)
{
    for (const char *letter = "iybxwpoIegGlLAZTfmtaM"; *letter; letter++)
        expect_switches((char[]){*letter, 0}, (char[]){*letter, 0});
    expect_switches("c", "bc");
    expect_switches("r", "br");
    expect_switches("e, b x", "bxe");
    expect_switches("", "bcxwpoIefmtaM");
    expect_switches(NULL, "bcxwpoIefmtaM");
}

TEST(periods_have_units)
{
    static const struct {
        const char *text;
        uint64_t period;
        enum period_unit unit;
        bool every_instruction;
    } cases[] = {
        {"i", 100000, PERIOD_NANOSECONDS},
        {"ib", 100000, PERIOD_NANOSECONDS},
        {"i7i", 7, PERIOD_INSTRUCTIONS},
        {"i 7 t", 7, PERIOD_TICKS},
        {"i7ns", 7, PERIOD_NANOSECONDS},
        {"i7us", 7000, PERIOD_NANOSECONDS},
        {"i7ms", 7000000, PERIOD_NANOSECONDS},
        {"i7", 7, PERIOD_NANOSECONDS},
        {"y7i", 7, PERIOD_INSTRUCTIONS},
        {"i7iy", 7, PERIOD_INSTRUCTIONS},
        {"i0ns", 0, PERIOD_NANOSECONDS, true},
        {"i1i", 1, PERIOD_INSTRUCTIONS, true},
        {"i1t", 1, PERIOD_TICKS},
        {"y0ns", 0, PERIOD_NANOSECONDS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct itrace itrace = parsed(cases[i].text);
        assert_int_equal(itrace.period, cases[i].period);
        assert_int_equal(itrace.period_unit, cases[i].unit);
        assert_int_equal(itrace_every_instruction(&itrace), cases[i].every_instruction);
    }
}

TEST(sizes_counts_and_flags)
{
    assert_int_equal(parsed("g").callchain_size, 16);
    assert_int_equal(parsed("G1024").callchain_size, 1024);
    assert_int_equal(parsed("L").last_branch_size, 64);
    assert_int_equal(parsed("l1b").last_branch_size, 1);
    assert_int_equal(parsed("bs1000000").skip, 1000000);
    assert_int_equal(parsed("q").quick, 1);
    assert_int_equal(parsed("qiq").quick, 2);
    assert_true(parsed("e-o").hide_overflows && !parsed("e-o").hide_lost);
    assert_true(parsed("e+o-l").hide_lost && !parsed("e+o-l").hide_overflows);
    expect_switches("e-o-lb", "be");
}

TEST(faults_are_named)
{
    static const char *const cases[][2] = {
        {"k", "the letters are"}, {"i7b", "needs one of the units"},
        {"i7m", "units"},         {"i99999999999999999ms", "too long"},
        {"g0", "from 1 to 1024"}, {"l1025", "from 1 to 1024"},
        {"g4294967297", "1024"},  {"s", "number of samples"},
        {"e-", "needs a letter"}, {"bd", "-D lists the packets"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error *error = itrace_parse(cases[i][0], &(struct itrace){0});
        assert_non_null(error);
        assert_non_null(strstr(error->cause, cases[i][0]));
        assert_non_null(strstr(error->cause, cases[i][1]));
        error_free(error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_letter_turns_on_its_switch),
        cmocka_unit_test(periods_have_units),
        cmocka_unit_test(sizes_counts_and_flags),
        cmocka_unit_test(faults_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
