/* The program that scripts/demo traces. */
#include <stdio.h>
#include <stdlib.h>

static __attribute__((noinline)) unsigned long gcd(unsigned long a, unsigned long b)
{
    while (b) {
        unsigned long rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 1;
    printf("%lu\n", gcd(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10)));
    return 0;
}
