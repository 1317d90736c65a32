/* Leaves calls in each way that C has. Each function that does its work calls mark(). */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */

static jmp_buf escape;
static volatile int sink;

APART static void mark(void)
{
    sink++;
}

APART static void jump(void)
{
    longjmp(escape, 1);
}

/* Only the outermost of its calls saves a context. */
APART static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
    if (depth == 3)
        jump();
    else if (depth || !setjmp(escape))
        descend(depth + 1);
    mark();
    sink++;
}

APART static void on_signal(int number)
{
    mark();
    sink += number;
}

APART static void spawn(void)
{
    if (fork())
        wait(NULL);
    else
        mark();
    sink++;
}

int main(int argc, char **argv)
{
    descend(0);
    if (argc > 1) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
        spawn();
    }
    sink = (int)strtol(argv[0], NULL, 10);
    return 0;
}
