#include "nested.h"

unsigned other_unit(volatile unsigned *counter)
{
    unsigned sum = 0;
    while (*counter % 5)
        sum += middle(counter);
    return sum;
}
