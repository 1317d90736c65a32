/* Most requests are quick, but now and then one has to sort the table. */
#include <stdio.h>

enum {
    ROOM = 500,
    KEPT = 100,
};

static int table[ROOM];
static int used;

static void compact(void)
{
    for (int i = 1; i < KEPT; i++) {
        int value = table[i], place = i;
        for (; place > 0 && table[place - 1] > value; place--)
            table[place] = table[place - 1];
        table[place] = value;
    }
    used = 0;
}

static void store(int value)
{
    table[used] = value;
    if (++used == ROOM)
        compact();
}

static int digest(int number)
{
    for (int round = 0; round < 8; round++)
        number = (number * 31 + 7) % 1000;
    return number;
}

static void handle_request(int number)
{
    store(digest(number));
}

int main(void)
{
    for (int i = 0; i < 2000; i++)
        handle_request(i);
    printf("%d\n", table[KEPT - 1]);
}
