"""Random C++ programs whose calls do not pair up with their returns."""

import random

PRELUDE = r"""
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where longjmp may go, whether something catches exceptions, and how deep the calls are. */
#define PARAMETERS sigjmp_buf *escape, int catching, int depth
#define DEEPER escape, catching, depth + 1
#define FUNCTION extern "C" __attribute__((noipa)) int
typedef int function(PARAMETERS);
extern function *const functions[];
static int fuel, throws, children;
static unsigned state;
static volatile int sink;
static char **arguments;
static sigjmp_buf *outer_escape;
static int outer_depth;

static unsigned choose(unsigned count) { return ((state = state * 1103515245 + 12345) >> 16) % count; }
static function *any() { return functions[choose(COUNT)]; }
struct cleanup { ~cleanup() { sink = (int)choose(9); } };

static void on_signal(int) { any()(outer_escape, 0, outer_depth + 1); sink = 1; }
static void on_fault(int) { siglongjmp(*outer_escape, 1); }
static int compare(const void *, const void *) { return any()(nullptr, 0, 7); }

/* Nothing is called after the protected part, so the innermost call that has saved a context is meant. */
FUNCTION protect(function *callee, int depth)
{
    sigjmp_buf here;
    if (!sigsetjmp(here, 1))
        callee(&here, 0, depth + 1);
    return 0;
}
"""
MAIN = """
int main(int argc, char **argv)
{
    arguments = argv;
    state = SEED + (unsigned)argc;
    struct sigaction action = {};
    action.sa_flags = SA_NODEFER;
    action.sa_handler = on_signal;
    sigaction(SIGUSR1, &action, nullptr);
    action.sa_handler = on_fault;
    sigaction(SIGILL, &action, nullptr);
    throws = argc == 1 ? 3 : 0;
    children = argc == 1 ? 3 : 0;
    for (fuel = argc == 1 ? 500 : 20; fuel > 0;)
        any()(nullptr, 0, 0);
    return 0;
}
"""
STATEMENTS = {
    "sink = {f}(DEEPER);": 8,
    "sink = any()(DEEPER);": 4,
    "sink = {self}(DEEPER);": 3,
    "return {f}(DEEPER);": 2,
    "return any()(DEEPER);": 2,
    "switch (choose(6)) {{ case 0: sink = 3; break; case 1: {f}(DEEPER); break; case 2: sink = 9;"
    " case 3: sink = 1; break; case 4: {self}(DEEPER); break; case 5: sink = (int)getppid(); }}": 2,
    "protect({f}, depth);": 4,
    "if (escape && !choose(2)) siglongjmp(*escape, 1);": 3,
    "try {{ {f}(escape, 1, depth + 1); }} catch (int) {{ sink = 2; }}": 3,
    "try {{ {self}(escape, 1, depth + 1); }} catch (int) {{ {f}(DEEPER); }}": 2,
    "{{ cleanup guard; {f}(nullptr, catching, depth + 1); }}": 3,
    "if (catching && depth > 3 && throws > 0) {{ throws--; throw 1; }}": 3,
    "{{ outer_escape = escape; outer_depth = depth; kill(getpid(), SIGUSR1); }}": 2,
    'if ((outer_escape = escape) && !choose(3)) __asm__ volatile("ud2");': 1,
    "{{ int pair[2] = {{}}; qsort(pair, 2, sizeof(int), compare); }}": 1,
    "if (children > 0 && depth > 1) {{ children--; if (fork()) wait(nullptr);"
    " else {{ fuel = 25; throws = children = 0; }} }}": 1,
    "if (children > 0 && !choose(3)) {{ children--; if (vfork()) wait(nullptr);"
    ' else execl(arguments[0], arguments[0], "again", nullptr); }}': 1,
}


def tangled_program(seed, count=14):
    """The source. Each function has a few random statements, and each statement runs now and then."""
    choose, names = random.Random(seed), [f"f{number}" for number in range(count)]
    # Every kind of statement is somewhere.
    pool = [
        *STATEMENTS,
        *choose.choices(list(STATEMENTS), list(STATEMENTS.values()), k=count * 4 - len(STATEMENTS)),
    ]
    choose.shuffle(pool)
    lines = [f"#define COUNT {count}", f"#define SEED {seed}u", PRELUDE]
    lines += [f"FUNCTION {name}(PARAMETERS);" for name in names]
    lines.append(f"function *const functions[] = {{{', '.join(names)}}};")
    for name in names:
        lines.append(f"FUNCTION {name}(PARAMETERS) {{ if (--fuel < 0 || depth > 8) return 0;")
        lines += [
            f"if (choose(3)) {{ {pool.pop().format(f=choose.choice(names), self=name)} }}" for _ in range(4)
        ]
        lines.append("return depth; }")
    return "\n".join([*lines, MAIN])
