"""What view shows, and its keys for lines, searches and threads."""

import re

import pytest
from answers.test_calls import STORE
from answers.test_made_traces import SOURCE
from answers.test_one_call import THREADS
from matrix.sources import IntelPt
from support import pt
from support.pt_programs import assemble, recording_of


@pytest.fixture(scope="module")
def store(trace):
    return trace(STORE, flags="-O0")


@pytest.fixture(scope="module")
def places(retread, store):
    """The function and offset, and the source line, of each instruction."""
    text = retread("script", "-i", store, "--itrace=i1i", "-F", "ip,sym,symoff,srcline")
    return re.findall(r"^ +[0-9a-f]+ (\S+)\n  (\S+)", text, re.M)


def numbers(places, place):
    return [at for at, one in enumerate(places) if one[0] == place]


def arrivals(places, line):
    return [at for at, one in enumerate(places) if one[1] == line != places[at - 1][1]]


def test_a_call_unfolds_to_callees_and_then_instructions(view, store, places):
    view.start(store)
    view.terminal.resize(80, 24)
    view.go("/handle", "Enter", to=numbers(places, "handle+0x0")[0])
    screen = view.press("Enter", until=r"▾ handle .*\n +▸ spin .*\n +▸ store .*\n +▸ handle ")
    assert re.search(r"^>  15 __attribute__\(\(noipa\)\) void handle", screen, re.M)
    screen = view.press("Enter", until=r"▾ handle .*\n +\+0 +push %rbp +prog.c:15$")
    assert view.stack(screen)[:2] == ["handle", "main"] and "│ main prog.c:23" in screen
    view.press("Down", "Down", "Down", "Down", "Down", "Down", until=r"call spin +prog.c:15\n +▸ spin")
    view.press("Left", "Enter", until=r"▸ handle .*\n +▸ handle ")


def test_lines(view, store, places):
    view.start(store)
    rare, usual = arrivals(places, "prog.c:9"), arrivals(places, "prog.c:8")
    view.go("/prog.c:9", "Enter", to=rare[0])
    view.go("[", to=max(at for at in usual if at < rare[0]))
    view.go("l", to=usual[100])
    view.go("s", "L", to=usual[99])
    view.go("]", to=rare[0])
    view.go("]", to=min(at for at in arrivals(places, "prog.c:10") if at > rare[0]))
    second = min(at for at in rare if at > usual[199])
    view.go("/main", "Escape", to=min(at for at in arrivals(places, "prog.c:10") if at > rare[0]))
    view.go(".", to=second)
    view.go(",", to=rare[0])
    view.press(",", until="This thread did not run that before")


def test_an_address(view, store, places):
    view.start(store)
    starts = numbers(places, "compact+0x0")
    screen = view.go("/compact", "Enter", to=starts[0])
    address = re.search(r"  ([0-9a-f]+) compact *$", screen, re.M)[1]
    view.go("G", to=len(places) - 1)
    view.press(f"/0x{address}", "Enter", until="did not run that later")
    view.go(",", to=starts[-1])
    view.go("g", "/ompac", "Enter", to=starts[0])


@pytest.mark.parametrize(
    "keys, message",
    [
        (":0", "no instruction with that number"),
        (":99999999", "no instruction with that number"),
        (":101%", "Give an instruction's number"),
        (":1.2.3", "Give an instruction's number"),
        ("/0x10", "Nothing is mapped"),
        ("/nothing_like_it", "No function with such a name"),
    ],
)
def test_what_leads_nowhere(view, store, keys, message):
    view.start(store)
    assert re.search(r"^ 1 of ", view.press(keys, "Enter", until=message), re.M)


def test_annotating_a_call(view, store, places):
    view.start(store)
    fourth = numbers(places, "repeat+0x0")[3]
    view.go(
        "/repeat",
        "Enter",
        ".",
        ".",
        ".",
        "c",
        to=min(at for at in numbers(places, "spin+0x0") if at > fourth),
    )
    view.press("a", until=r"^ spin  prog(.|\n)* 901 +900 +1 .*jne")
    view.press("q", until=r"▸ spin(.|\n)*\? keys")
    view.press("q", until="status 0")


def test_one_call(view, store, places):
    first = numbers(places, "handle+0x0")[99]
    end = next(at for at in range(first, len(places)) if places[at][0].startswith("main+"))
    rows = view.tree(view.start(store, "--call=handle:100"))
    assert [row.split()[1] for row in rows] == ["handle", "spin", "store"]
    assert rows[0].startswith(f"▾ handle (prog) {end - first:,} ")
    view.go("G", to=end - 1)
    view.press("s", until="This is the end")
    assert view.stack(view.go("O", to=first))[:2] == ["handle", "main"]


SHAPES = """volatile int n;
__attribute__((noipa)) void drain(volatile int *left) { while (--*left > 0); }
__attribute__((noipa)) int odd(int left);
__attribute__((noipa)) int even(int left) { return left ? odd(left - 1) : 1; }
__attribute__((noipa)) int odd(int left) { return left ? even(left - 1) : 0; }
__attribute__((noipa)) int down(int depth) { return depth ? down(depth - 1) + n : 0; }
int main(void) { for (int i = 0; i < 3; i++) n = 5, drain(&n); n = even(9); return down(20000); }
"""


def test_a_loop_at_a_function_s_start_is_no_call(view, trace):
    view.start(trace(SHAPES))
    first = int(
        re.search(r"^ ([\d,]+) of .* drain *$", view.press("/drain", "Enter", until=" drain *$"), re.M)[
            1
        ].replace(",", "")
    )
    screen = view.press("f", "f", "f", until="did not run that later")
    assert len(re.findall("▸ drain", screen)) == 3
    view.go("F", "F", to=first - 1)


def test_one_call_in_a_circle_of_jumps(view, trace):
    rows = view.tree(view.start(trace(SHAPES), "--call=even:2"))
    assert [row.split()[1] for row in rows] == ["even", "odd"]


def test_a_trace_that_begins_in_a_recursion(view, trace):
    """Its top row is known only when all has been read."""
    rows = view.tree(view.start(trace(SHAPES, options=["--skip=100000"])))
    assert re.match(r"▾ __libc_start_call_main \(cut\)", rows[0])
    assert [row.split()[:2] for row in rows[1:]] == [["▸", "down"], ["▸", "exit"]]


def test_threads(view, trace):
    screen = view.start(trace(THREADS))
    first, second, _ = re.findall(r"^ +(\d+) ([━·█]+)$", screen, re.M)
    assert first[1].startswith("█") and "··" in first[1] and second[1].startswith("·")
    view.press("G", "t", until=rf"thread {second[0]} \(2 of 3\)(.|\n)*^ ([\d,]+) of \2 ")
    view.press("T", "T", until=r"\(3 of 3\)")


def test_lost_trace_ends_all_calls(view, tmp_path):
    program = assemble(tmp_path / "prog", SOURCE)
    trace = pt.Packets().sync(tsc=1000).begin(program.main).tsc(2000).end().tsc(3000).overflow()
    trace.sync(tsc=9000).begin(program.awake).tip(program.back).tnt("T").end()
    screen = view.start(recording_of(program).add(trace).write(tmp_path / "perf.data"))
    assert re.search(r"▾ main \(cut\).*\n +▸ work \(cut\).*\n ▸ main \(cut\)  after a gap: ", screen)
    assert re.search(r"^ +\d+ █.*!$", screen, re.M) and "1 warning" in screen
    # The trace goes on in a call whose start was lost, and o leads to its caller.
    assert view.stack(view.go(":3", "Enter", to=2, address=program.awake)) == ["work", "main"]
    view.go("o", to=3, address=program.back)


def test_code_that_cannot_be_read(view, tmp_path):
    source = IntelPt(tmp_path)
    view.start(source.with_detour().write(tmp_path / "perf.data"))
    view.press("s", until=r"jmp .*\n.* after a gap: ")


@pytest.mark.parametrize("width, height", [(1, 1), (20, 3), (30, 14), (250, 90)])
def test_any_size(view, store, width, height):
    view.start(store, LC_ALL="C")
    view.terminal.resize(width, height)
    view.terminal.tmux("send-keys", "G", "PageUp", "?", "x", "w", "x", "c", "S")
    view.terminal.resize(100, 30)
    assert view.press("g", until=r"^ 1 of (.|\n)*q quit").isascii()


def test_help(view, store):
    view.start(store)
    assert "Annotate this call" in view.press("?", until="Show this help")


def test_a_recording_that_changes(view, store, tmp_path):
    data = tmp_path / "perf.data"
    data.write_bytes(store.read_bytes() + bytes(32 << 20))  # a small one would be copied into memory
    view.start(data)
    data.write_bytes(b"")
    view.press("G", until=r"retread: .*perf.data(.|\n)*status 1")


def test_refusals(retread, store):
    for arguments, message in [([], "view needs a terminal"), (["--call=handel:1"], "did you mean 'handle'")]:
        done = retread.run("view", "-i", store, *arguments)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
