#include "../programs/shapes.h"

int collatz(int n)
{
    int steps = 0;
    for (n = clamp(n, 6); n > 1; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    return steps;
}
