#include "support/test.h"

#include "base/file.h"
#include "base/hashmap.h"
#include "base/reader.h"
#include "base/text.h"

#include <inttypes.h>

TEST(numbers_are_formatted_as_printf_does)
{
    uint64_t seed = 1;
    CLEANUP(text_free) struct text ours = {0};
    CLEANUP(text_free) struct text expected = {0};
    for (int i = 0; i < 20000; i++) {
        uint64_t value = random_next(&seed) >> random_below(&seed, 64);
        int64_t negative = (int64_t)-value;
        int width = (int)random_below(&seed, 49) - 24, digits = (int)random_below(&seed, 24);
        ours.size = expected.size = 0;
        text_add_unsigned(&ours, value, width);
        text_add_signed(&ours, negative, width);
        text_add_hex(&ours, value, width);
        text_add_zero_padded(&ours, value, digits);
        text_add_zero_padded_hex(&ours, value, digits);
        text_printf(&expected, "%*" PRIu64 "%*" PRId64 "%*" PRIx64 "%0*" PRIu64 "%0*" PRIx64, width, value,
                    width, negative, width, value, digits, value, digits, value);
        assert_string_equal(text_string(&ours), text_string(&expected));
    }
}

TEST(control_characters_in_names_are_escaped)
{
    CLEANUP(text_free) struct text text = {0};
    text_add_name(&text, "a long name\x1b[2J\n\x7f \xc2\x9b caf\xc3\xa9", 0);
    assert_string_equal(text_string(&text), "a long name\\x1b[2J\\x0a\\x7f \\xc2\\x9b caf\xc3\xa9");

    /* The bytes of C1 controls stay within other characters, even one that was cut short. */
    text.size = 0;
    text_add_name(&text, "\t \x9b \xc3\xa9\x9b \xe2\x82\xac \xe2\x82", 0);
    assert_string_equal(text_string(&text), "\\x09 \\x9b \xc3\xa9\\x9b \xe2\x82\xac \xe2\x82");
}

TEST(hashmap_agrees_with_an_array)
{
    uint64_t seed = 2;
    char marks[300];
    bool present[ARRAY_SIZE(marks)] = {0};
    CLEANUP(hashmap_free) struct hashmap map = {0};
    for (int i = 0; i < 50000; i++) {
        uint32_t key = random_below(&seed, ARRAY_SIZE(marks));
        assert_ptr_equal(hashmap_get(&map, key), present[key] ? &marks[key] : NULL);
        present[key] = random_below(&seed, 2);
        if (present[key])
            hashmap_put(&map, key, &marks[key]);
        else
            hashmap_remove(&map, key);
    }
}

TEST(reader_fails_for_good_past_the_end)
{
    const uint8_t data[] = {1, 2, 3, 4, 5};
    struct reader reader = reader_make(data, sizeof(data), !HOST_IS_BIG_ENDIAN);
    assert_int_equal(read_u32(&reader), 0x01020304);
    assert_false(reader.failed);
    assert_null(read_array(&reader, UINT64_C(1) << 63, 2));
    assert_int_equal(read_u8(&reader), 0);
    assert_true(reader.failed);
}

TEST(devices_are_not_opened)
{
    assert_string_equal(open_failure_text(open_regular_file("/dev/null")), "Not a regular file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_formatted_as_printf_does),
        cmocka_unit_test(control_characters_in_names_are_escaped),
        cmocka_unit_test(hashmap_agrees_with_an_array),
        cmocka_unit_test(reader_fails_for_good_past_the_end),
        cmocka_unit_test(devices_are_not_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
