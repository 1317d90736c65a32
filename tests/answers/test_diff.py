"""retread diff."""

import re

import pytest

RUNS = """#include <pthread.h>
#include <unistd.h>
volatile int n;
char *how;
void one(void) { n++; }
void two(void) { n--; }
void (*const ways[])(void) = {one, two};
void step(int i) {
    if (i + *how == 5000 + 'b')
        for (int j = 0; j < 50; j++) one();
}
void *work(void *unused) {
    for (int i = 0; i < 6000; i++) step(i);
    ways[*how == 'i']();
    n = *(volatile int *[]){&n, 0}[*how == 'x'];
    return 0;
}
int main(int count, char **words) {
    pthread_t thread;
    how = words[1];
    if (count == 2) work(0);
    else pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
    _exit(0);
}
"""


@pytest.fixture(scope="module")
def runs(trace):
    return {how: trace(RUNS, how, flags="-O0") for how in "abcix"}


def diff(retread, *arguments):
    done = retread.run("diff", "--from=work", *arguments)
    return done.returncode, done.stdout + done.stderr


def test_equal_runs_at_other_addresses(retread, trace, runs):
    """The second has no counts of cycles, so its blocks are cut elsewhere."""
    assert diff(retread, runs["a"], trace(RUNS, "a", flags="-O0", options=[])) == (0, "")


FALLING = r"""
asm(".type before, @function; before: nop; nop; .size before, 2;"
    ".type work, @function; work: nop; dec %edi; jg before; ret; .size work, . - work");
void before(int), work(int);
int main(void) { before(3000); work(9); }
"""


def test_where_time_moves_does_not_decide_the_start(retread, trace):
    """The flow falls into work() within a block, which the cycles of one run would cut."""
    assert diff(retread, trace(FALLING), trace(FALLING, options=["--no-time"])) == (0, "")


def test_a_conditional_branch(retread, runs):
    status, text = diff(retread, runs["b"], runs["c"])
    first, second = (
        retread("script", "-i", runs[how], "--itrace=i1i", "-F", "ip,sym,symoff").split()[1::2]
        for how in "bc"
    )
    first, second = first[first.index("work+0x0") :], second[second.index("work+0x0") :]
    same = next(at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    assert status == 1 and f"parts after {same:,} instructions, at execution 5000 of\n  prog.c:9 `if" in text
    assert f" {first[same - 1]} " in text
    assert f"A goes to {first[same]} at " in text and f"B goes to {second[same]} at prog.c:10" in text
    assert re.findall(r"#\d +(\w+) at prog.c:(\d+)", text) == [("step", "9"), ("work", "13"), ("main", "21")]
    assert "differ most" not in text


def test_an_indirect_call_and_the_counts(retread, runs):
    status, text = diff(retread, runs["a"], runs["i"])
    assert status == 1 and "at execution 4994 of" in text
    status, text = diff(retread, "--from=two,one", runs["i"], runs["a"])
    assert status == 1
    counts = {
        name: (int(a), int(b)) for a, b, name in re.findall(r"^ +(\d+) +(\d+) +[-+]\d+  (\w+)", text, re.M)
    }
    assert counts["two"][0] > 0 == counts["two"][1] and counts["one"][0] < counts["one"][1]


@pytest.mark.parametrize("pair", ["bc", "ax", "aa"])
def test_threads_change_nothing(retread, runs, pair):
    """With more than one, runs of about one length are read at once."""
    alone, *others = (diff(retread, "-j", jobs, *map(runs.get, pair)) for jobs in (1, 2, 5))
    assert alone[0] == (pair != "aa") and others == [alone, alone]


def test_a_run_that_ends_early(retread, trace):
    source = RUNS.replace("5000 + 'b'", "-1")
    whole, other, crashed = (trace(source, how, flags="-O0") for how in "aix")
    ran = retread("script", "-i", crashed, "--itrace=i1i", "-F", "ip,sym,symoff").split()[1::2]
    for first, second, ended in ((whole, crashed, "B"), (crashed, whole, "A")):
        status, text = diff(retread, first, second)
        assert status == 1 and f"parts after {len(ran) - ran.index('work+0x0'):,} instructions" in text
        assert f" {ran[-1]} " in text and f"{ended} ends there" in text
        assert re.search(r"goes to work\S+ at prog.c:15", text)
    status, text = diff(retread, whole, other)
    assert status == 1 and re.search(r"execution 1 of\n  prog.c:14 .*\n.* call \*", text)
    assert "A goes to one+0x0" in text and "B goes to two+0x0" in text


def test_threads_are_paired(retread, trace):
    first, second = (trace(RUNS, how, "thread", flags="-O0") for how in "bc")
    done = retread.run("diff", "--from=main,work", first, second)
    assert done.returncode == 1 and re.search(r"Thread 2 .* at execution 5000 of\n  prog.c:9", done.stdout)


def test_bundles(retread, runs, tmp_path):
    for how in "bc":
        retread("bundle", "-i", runs[how], "-o", tmp_path / f"{how}.tar.zst")
    (tmp_path / "tmp").mkdir()
    done = retread.run(
        "diff", "--from=work", "b.tar.zst", "c.tar.zst", cwd=tmp_path, env={"TMPDIR": str(tmp_path / "tmp")}
    )
    assert done.returncode == 1 and "at execution 5000 of" in done.stdout
    assert not list((tmp_path / "tmp").iterdir())


def test_trouble(retread, trace, runs, tmp_path):
    for arguments, message in [
        ([runs["a"], trace(RUNS, "a")], "different builds cannot be compared: .*/prog with the build ID"),
        ([runs["a"]], "needs two recordings"),
        ([runs["a"], tmp_path / "none"], "none"),
        (["--from=wrok", runs["a"], runs["b"]], "no thread ran 'wrok'; did you mean 'work'"),
    ]:
        status, text = diff(retread, *arguments)
        assert status == 2 and re.search(message, text)


def test_wild_calls_to_different_places(retread, trace):
    source = "int main(int n, char **words) { ((void (*)(void))(long)(*words[1] << 8))(); }"
    status, text = diff(retread, "--from=main", trace(source, "1"), trace(source, "2"))
    assert (
        status == 1 and "A goes to the unmapped address 0x3100\nB goes to the unmapped address 0x3200" in text
    )
