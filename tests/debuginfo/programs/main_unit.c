#include "nested.h"

volatile unsigned state = 1;

__attribute__((noinline)) static unsigned outer(int rounds)
{
    unsigned sum = 0;
    for (int i = 0; i < rounds; i++)
        sum += middle(&state) + other_unit(&state);
    return sum;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    return outer(argc) == 1;
}
