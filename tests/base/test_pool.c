#include "support/test.h"

#include "base/pool.h"

struct square {
    struct job job;
    uint64_t value;
    unsigned thread;
};

static void run_square(struct job *job, unsigned thread)
{
    struct square *square = CONTAINER_OF(job, struct square, job);
    square->value *= square->value;
    square->thread = thread;
}

TEST(each_job_runs_once_in_any_order_of_waiting)
{
    uint64_t seed = 3;
    for (unsigned size = 1; size <= 5; size++) {
        struct pool *pool = pool_create(size);
        struct square squares[200];
        for (size_t i = 0; i < ARRAY_SIZE(squares); i++) {
            squares[i] = (struct square){.job.run = run_square, .value = i};
            pool_submit(pool, &squares[i].job);
            if (!random_below(&seed, 4))
                pool_wait(pool, &squares[random_below(&seed, (uint32_t)i + 1)].job);
        }
        for (size_t i = ARRAY_SIZE(squares); i-- > 0;) {
            pool_wait(pool, &squares[i].job);
            assert_int_equal(squares[i].value, i * i);
            assert_in_range(squares[i].thread, 0, pool_size(pool) - 1);
        }
        pool_destroy(pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_job_runs_once_in_any_order_of_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
