#include "support/test.h"

#include "library/table/pace.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    BATCHES = 100,
    ALLOWED = 63,
};

static struct ArrowArray batches[BATCHES];
static atomic_int released;

static void count_release(struct ArrowArray *batch)
{
    released++;
    batch->release = NULL;
}

static void *release_first(void *unused)
{
    batches[0].release(&batches[0]);
    return unused;
}

static void *release_others(void *unused)
{
    for (size_t i = 1; i < BATCHES; i++) {
        usleep(100);
        batches[i].release(&batches[i]);
    }
    return unused;
}

/* Its reader holds all batches but the first, which another thread has released. */
static struct pace *far_ahead(void)
{
    struct pace *pace = pace_create();
    released = 0;
    for (size_t i = 0; i < BATCHES; i++) {
        pace_wait(pace);
        batches[i] = (struct ArrowArray){.release = count_release};
        pace_watch(pace, &batches[i]);
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, release_first, NULL), 0);
    pthread_join(thread, NULL);
    return pace;
}

TEST(a_reader_waits_for_the_thread_that_releases)
{
    struct pace *pace = far_ahead();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, release_others, NULL), 0);
    pace_wait(pace);
    int then = released;
    pthread_join(thread, NULL);
    pace_release(pace);
    assert_in_range(then, BATCHES - ALLOWED, BATCHES);
}

TEST(a_reader_that_keeps_its_batches_goes_on_and_they_outlast_the_stream)
{
    struct pace *pace = far_ahead();
    pace_wait(pace);
    pace_release(pace);
    assert_int_equal(released, 1);
    release_others(NULL);
    assert_int_equal(released, BATCHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_waits_for_the_thread_that_releases),
        cmocka_unit_test(a_reader_that_keeps_its_batches_goes_on_and_they_outlast_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
