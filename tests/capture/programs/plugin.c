/* A library for the scenarios to load. It is built twice, with different code at the same offsets. */
int plugin(int count);

int plugin(int count)
{
    volatile int sum = 0;
    for (int i = 0; i < count; i++) {
#ifdef SECOND
        if (i % 3)
            sum += 2;
#else
        sum += i;
#endif
    }
    return sum;
}
