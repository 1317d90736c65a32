/* Two threads whose random walks through calls, jumps and system calls fill many sync periods. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 1000
#endif

static uint32_t next(uint32_t *seed)
{
    return (*seed = *seed * 1664525 + 1013904223) >> 16;
}

static uint32_t halve(uint32_t value)
{
    return value / 2;
}

static uint32_t count_bits(uint32_t value)
{
    uint32_t count = 0;
    for (; value; value >>= 3)
        if (value & 1)
            count++;
    return count;
}

static uint32_t descend(uint32_t *seed, uint32_t depth)
{
    static uint32_t (*const leaves[])(uint32_t) = {halve, count_bits};
    if (!depth)
        return leaves[next(seed) & 1](next(seed));
    return descend(seed, depth - 1) + (next(seed) % 256 ? 0 : (uint32_t)getppid());
}

static void *work(void *argument)
{
    uint32_t *seed = argument;
    for (int round = 0; round < ROUNDS; round++)
        descend(seed, next(seed) % 8);
    return NULL;
}

int main(void)
{
    uint32_t seeds[] = {1, 2};
    pthread_t other;
    if (pthread_create(&other, NULL, work, &seeds[0]))
        return 1;
    work(&seeds[1]);
    return pthread_join(other, NULL);
}
