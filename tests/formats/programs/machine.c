/* A stack machine, run in threads and in a child. The number of arguments chooses how long it runs. */
#include "shapes.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;
static volatile sig_atomic_t signals;

static void on_signal(int number)
{
    signals += number > 0;
}

__attribute__((noinline)) static int fibonacci(int n)
{
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noinline)) int never_called(int x) /* NOLINT(clang-diagnostic-missing-prototypes) */
{
    if (x > 3)
        return x * 7;
    return x;
}

__attribute__((noinline)) static int step(int operation, int value)
{
    switch (operation) {
    case 0:
        value += clamp(value, 3); /* clamps */
        break;
    case 1:
        value *= 3;
        /* fall through */
    case 2:
        value ^= 0x55;
        break;
    case 3:
        value += fibonacci(value & 3);
        break;
    case 4:
        value = collatz(value & 7);
        break;
    case 5:
        value -= clamp(value, 9);
        break;
    default:
        value = never_called(value);
    }
    return value & 0xffff;
}

static void *work(void *rounds)
{
    int value = 1;
    for (long i = 0; i < (long)rounds; i++)
        value = step((int)(i % 6), value); /* each round */
    return (void *)(long)value;
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int odd_shapes(const char *word)
{
    int sum = 0, numbers[] = {5, 3, 9, 1, 7};
    /* clang-format off */
    for (int i = 0; i < 4; i++) for (int k = 0; k < i; k++) sum += k;
    while (sum < 50) { if (sum & 1) sum += 3; else sum += 5; }
    if (strcmp(word, "one") == 0 ||
        strcmp(word, "two") == 0)
        sum++;
    qsort(numbers,
          5,
          sizeof(int), compare);
    /* clang-format on */
again:
    if (++sum % 7)
        goto again;
    return sum + numbers[0];
}

int main(int argc, char **argv)
{
    long rounds = 60L * argc;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, (void *)rounds);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (fork() == 0)
        exit(work((void *)rounds) == argv);
    wait(NULL);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    if (!setjmp(escape))
        longjmp(escape, 1);
    printf("%d %d %ld\n", signals, odd_shapes("three"), (long)work((void *)rounds));
    return 0;
}
