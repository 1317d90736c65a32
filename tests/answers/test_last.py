"""retread script --last."""

import re

import pytest
from support.stepped import step_tangled

CRASH = """#include <string.h>
void smash(void) {
    ((long *)__builtin_frame_address(0))[1] = 0x414141414141;
}
int read_at(int *p) { return *p; }
static inline __attribute__((always_inline)) void leap(long to) {
    ((void (*)(void))to)();
}
int dive(int depth) { return depth ? dive(depth - 1) : read_at(0); }
void choose(char how) {
    if (how == 's') smash();
    if (how == 'r') dive(500);
    if (how == 'c') leap(0x1234);
    if (how == '0') leap(0);
}
int main(int count, char **words) {
    choose(*words[1]);
}
"""


def listed(text):
    return re.findall(r"^ +([0-9a-f]+) \S+  +\S", text.split("\n\n")[0], re.M)


def frames(text):
    return re.findall(r"^  #\d+ +(.*? at prog.c:\d+)", text, re.M)


def last(retread, trace, how, *options):
    return retread("script", "-i", trace(CRASH, how, flags="-O0"), "--last=5", *options)


@pytest.mark.parametrize("count", [1, 7, 3000, 10**9])
def test_the_instructions_are_the_last(retread, trace, count):
    data = trace(CRASH, "s", flags="-O0")
    ran = retread("script", "-i", data, "--itrace=i1i", "-F", "ip").split()
    assert listed(retread("script", "-i", data, "--last", count)) == ran[-count:]


def test_a_smashed_stack(retread, trace):
    text = last(retread, trace, "s")
    assert "prog.c:4 `}`\n" in text and "It should have returned to choose+0x" in text
    assert re.search(r"The return at smash\S+ at prog.c:4 went to 0x414141414141, an unmapped address", text)
    assert frames(text) == ["smash at prog.c:4", "choose at prog.c:11", "main at prog.c:17"]


def test_a_fault_in_a_recursion(retread, trace):
    text = last(retread, trace, "r")
    assert re.search(r"stopped it at this instruction:\nprog.c:5 .*\n.* mov \(%rax\),%eax\n", text)
    assert re.search(r"The thread was killed by SIGSEGV at 0x\w+, accessing address 0x", text)
    assert "and 499 more times" in text and "  #502 choose at prog.c:12" in text


@pytest.mark.parametrize("how, target, line", [("c", "0x1234, an unmapped", 13), ("0", "address 0", 14)])
def test_a_wild_call(retread, trace, how, target, line):
    text = last(retread, trace, how)
    assert re.search(rf"The call at choose\S+ at prog.c:7 went to {target}", text)
    assert frames(text) == ["leap (inlined) at prog.c:7", f"choose at prog.c:{line}", "main at prog.c:17"]


def test_the_end_of_what_passes_a_filter(retread, trace):
    text = last(retread, trace, "s", "--symbols=choose", "--max-stack=2")
    assert "ran on in what the filters hide" in text and "outer frames are not shown" in text
    assert frames(text) == ["choose at prog.c:11", "main at prog.c:17"]


def test_other_layouts_are_refused(retread):
    done = retread.run("script", "--last=5", "--format=jsonl")
    assert done.returncode == 1 and "--last cannot be used with --format" in done.stderr


def test_against_a_shadow_stack(retread, tmp_path):
    """The program has recursion, longjmp, exceptions, signals and a child."""
    stepped = step_tangled(tmp_path, "-O2")
    data = stepped.data.write(tmp_path / "perf.data")
    for tid, ran in stepped.ran.items():
        times = retread("script", "-i", data, "--tid", tid, "--itrace=i1i", "--ns", "-F", "time").split()
        for time in times[:: len(times) // 8]:
            text = retread(
                "script", "-i", data, "--tid", tid, "--last=40", "--max-stack=9999", f"--time=,{time[:-1]}"
            )
            count = int(re.search(r" of ([\d,]+) instruction", text)[1].replace(",", ""))
            assert listed(text) == [f"{address:x}" for address, _ in ran[:count][-40:]]
            depth = int(re.findall(r"^  #(\d+)", text, re.M)[-1])
            assert depth == len(ran[count - 1][1])


def test_a_recording_that_is_cut_short(retread, trace, tmp_path):
    whole = trace(CRASH, "s", flags="-O0").read_bytes()
    (tmp_path / "cut.data").write_bytes(whole[: len(whole) * 2 // 3])
    done = retread.run("script", "-i", tmp_path / "cut.data", "--last=1")
    assert done.returncode == 1 and "may have run on" in done.stdout and "was killed" not in done.stdout
