#pragma once

int collatz(int n);

static inline int clamp(int value, int most)
{
    return value > most ? most : value;
}
