/* What libretread does with wrong arguments, and with programs that were built for other versions of it. */
#include <retread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static char path[64];

/* A recording in pipe mode: one event, whose samples have only an address, and samples at 1, 2 and 3. */
static int make_recording(void **state)
{
    uint64_t words[2 + 19 + 3 * 2] = {0, 16, UINT64_C(19 * 8) << 48 | 64, UINT64_C(136) << 32, 0, 1, 1};
    memcpy(words, "PERFILE2", 8);
    for (uint64_t i = 0; i < 3; i++) {
        words[21 + 2 * i] = UINT64_C(16) << 48 | UINT64_C(2) << 32 | 9;
        words[22 + 2 * i] = i + 1;
    }
    int fd = memfd_create("recording", 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return write(fd, words, sizeof(words)) != sizeof(words) ||
           retread_open(path, NULL, (retread_session **)state);
}

static int close_recording(void **state)
{
    retread_close(*state);
    return 0;
}

static void expect_error(retread_error *error, int kind, const char *words)
{
    assert_non_null(error);
    assert_int_equal(error->kind, kind);
    assert_non_null(strstr(error->cause, words));
    retread_error_free(error);
}

static void refuses_bad_options(void **state)
{
    retread_session *session = *state;
    expect_error(retread_open(NULL, NULL, &session), RETREAD_ERROR_USAGE, "path");
    assert_null(session);
    expect_error(retread_open("/no/such.data", NULL, &session), RETREAD_ERROR_SYSTEM, "/no/such.data");
    expect_error(retread_open("/proc/self/exe", NULL, &session), RETREAD_ERROR_UNSUPPORTED, "/proc/self/exe");
    expect_error(retread_open(path, &(retread_options){0}, &session), RETREAD_ERROR_USAGE, "size");
    expect_error(retread_open(path, &(retread_options){sizeof(retread_options), 1 << 20}, &session),
                 RETREAD_ERROR_UNSUPPORTED, "0x100000");
}

static void refuses_bad_queries(void **state)
{
    const size_t size = sizeof(retread_query);
    retread_cursor *cursor;
    expect_error(retread_cursor_open(*state, &(retread_query){size, .kinds = 64}, &cursor),
                 RETREAD_ERROR_UNSUPPORTED, "kinds");
    assert_null(cursor);
    expect_error(retread_cursor_open(*state, &(retread_query){size, .tids = "x"}, &cursor),
                 RETREAD_ERROR_USAGE, "tid");
    expect_error(retread_cursor_open(*state, &(retread_query){size, .slice = {{3, 2}}}, &cursor),
                 RETREAD_ERROR_USAGE, "slice");
}

static void serves_other_versions(void **state)
{
    struct {
        retread_query query;
        uint64_t added;
    } later = {{sizeof(later)}, 1};
    retread_cursor *cursor;
    expect_error(retread_cursor_open(*state, &later.query, &cursor), RETREAD_ERROR_UNSUPPORTED, "not known");
    later.added = 0;
    assert_null(retread_cursor_open(*state, &later.query, &cursor));

    struct {
        retread_item item;
        uint64_t added;
    } items[2] = {{.added = 1}, {.added = 1}};
    size_t count;
    assert_null(retread_read(cursor, &items[0].item, sizeof(items[0]), 2, &count));
    assert_true(count == 2 && items[1].item.address == 2 && !items[0].added && !items[1].added);
    expect_error(retread_read(cursor, &items[0].item, 8, 2, &count), RETREAD_ERROR_USAGE, "8 bytes");

    retread_place earlier = {offsetof(retread_place, line), "unset", .line = 7};
    retread_resolve(cursor, &items[0].item, 1, RETREAD_RESOLVE_SOURCE, &earlier);
    assert_true(!earlier.file && earlier.line == 7 && earlier.size == offsetof(retread_place, line));
    retread_cursor_close(cursor);
}

static void recovers_from_a_bad_position(void **state)
{
    retread_cursor *cursor;
    retread_position first, other;
    retread_item items[4];
    size_t count;
    assert_null(retread_cursor_open(*state, NULL, &cursor));
    assert_true(retread_tell(cursor, &first));
    expect_error(retread_seek(cursor, &(retread_position){{5, 6, 7, 8}}), RETREAD_ERROR_USAGE, "position");
    assert_false(retread_tell(cursor, &other));
    assert_null(retread_seek(cursor, &first));
    assert_null(retread_read(cursor, items, sizeof(items[0]), 0, &count));
    assert_null(retread_read(cursor, items, sizeof(items[0]), 4, &count));
    assert_true(count == 3 && items[0].address == 1 && items[0].kind == RETREAD_SAMPLE);
    assert_null(retread_disassemble(cursor, &items[0]));
    assert_int_equal(retread_stack(cursor, &items[0], NULL, 0), 1);
    retread_cursor_close(cursor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_bad_options),
        cmocka_unit_test(refuses_bad_queries),
        cmocka_unit_test(serves_other_versions),
        cmocka_unit_test(recovers_from_a_bad_position),
    };
    return cmocka_run_group_tests(tests, make_recording, close_recording);
}
