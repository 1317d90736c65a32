"""The text views of sampled recordings: layout, options and errors."""

import os
import shutil

import pytest
from annotate.listings import by_name, numbers, parse
from annotate.programs import PID, SOURCE, TARGETS, Program, assemble, function
from support.machine import needs_perf_events
from support.perfdata import CPU, IDENTIFIER, IP, PERIOD, TID, TIME, Recording
from support.toolchain import run_tool

CALL, DEC, JNE, LEAF = 0x401005, 0x40100A, 0x40100C, 0x401017


def record(program, path, hits, events=("cycles",), grouped=False):
    """HITS has (event's index, address, period)."""
    data = Recording()
    for name in events:
        data.event(name, IDENTIFIER | IP | TID | TIME | CPU | PERIOD, sample_period=4000)
    if grouped:
        data.groups(("{anon_group}", 0, len(events)))
    program.map_into(data)
    for time, (event, address, period) in enumerate(hits, 1):
        data.sample(data.events[event], pid=PID, time=time, ip=address, period=period)
    return data.write(path)


@pytest.fixture
def simple(tiny, tmp_path):
    return record(tiny, tmp_path / "perf.data", [(0, DEC, 100), (0, DEC, 200), (0, JNE, 500), (0, LEAF, 200)])


@pytest.fixture
def two_events(tiny, tmp_path):
    hits = [(0, DEC, 100), (0, JNE, 300), (1, CALL, 7), (1, LEAF, 9)]
    return lambda grouped: record(tiny, tmp_path / "perf.data", hits, ("cycles", "misses"), grouped)


def test_stdio_layout(retread, simple):
    assert retread("annotate", "--stdio", "-i", simple).splitlines() == [
        " Percent |\tSource code & Disassembly of tiny for cycles (3 samples, percent: local period)",
        "-" * 95,
        "         : 0      0000000000401000 <top>:",
        "    0.00 :   401000:   mov    $0x3,%ecx",
        "    0.00 :   401005:   call   401017 <leaf>",
        "   37.50 :   40100a:   dec    %ecx",
        "   62.50 :   40100c:   jne    401005 <top+0x5>",
        "    0.00 :   40100e:   mov    $0x3c,%eax",
        "    0.00 :   401013:   xor    %edi,%edi",
        "    0.00 :   401015:   syscall",
        " Percent |\tSource code & Disassembly of tiny for cycles (1 samples, percent: local period)",
        "-" * 95,
        "         : 0      0000000000401017 <leaf>:",
        "  100.00 :   401017:   inc    %edx",
        "    0.00 :   401019:   ret",
    ]


def test_stdio2_layout(retread, tiny, simple):
    assert retread("annotate", "--stdio2", "-i", simple, "top").splitlines() == [
        "Samples: 3  of event 'cycles', 4000 Hz, Event count (approx.): 800, [percent: local period]",
        f"top() {tiny.file}",
        "Percent      0000000000401000 <top>:",
        "               mov     $0x3,%ecx",
        "          5: → call    leaf",
        "  37.50        dec     %ecx",
        "  62.50      ↑ jne     5",
        "               mov     $0x3c,%eax",
        "               xor     %edi,%edi",
        "               syscall",
    ]


def test_a_pipe_gets_the_stdio_view(retread, simple):
    with open(simple, "rb") as stream:
        assert retread("annotate", "-i", "-", stdin=stream) == retread("annotate", "--stdio", "-i", simple)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--percent-type local-hits", ["66.67", "33.33"]),
        ("--percent-type global-period", ["30.00", "50.00"]),
        ("--percent-type global-hits", ["50.00", "25.00"]),
        ("--percent-type global-hits -s top", ["66.67", "33.33"]),
        ("-n", ["2", "1"]),
        ("--show-total-period", ["300", "500"]),
    ],
)
def test_measures(retread, simple, options, expected):
    top = parse(retread("annotate", "--stdio", "-i", simple, *options.split()))[0]
    assert top.hot() == dict(zip((DEC, JNE), expected, strict=True))


def test_a_group_has_a_column_for_each_event(retread, two_events):
    top, leaf = parse(retread("annotate", "--stdio", "-i", two_events(grouped=True)))
    assert "for anon group { cycles, misses } (2 samples" in top.heading
    assert [top.hot(0), top.hot(1)] == [{DEC: "25.00", JNE: "75.00"}, {CALL: "100.00"}]
    assert [leaf.hot(0), leaf.hot(1)] == [{}, {LEAF: "100.00"}]


def test_skip_empty(retread, tiny, tmp_path):
    data = record(tiny, tmp_path / "perf.data", [(1, DEC, 1)], ("cycles", "misses"), grouped=True)
    for options, expected in [
        ([], ["0.00", "100.00"]),
        (["--skip-empty"], ["100.00"]),
        (["--skip-empty", "--no-group"], ["100.00"]),
    ]:
        (top,) = parse(retread("annotate", "--stdio", "-i", data, *options))
        assert top.lines[DEC].numbers == expected


def test_events_outside_a_group_come_one_after_another(retread, two_events):
    data = two_events(grouped=False)
    listings = parse(retread("annotate", "--stdio", "-i", data))
    assert [(one.name, one.heading.split()[9]) for one in listings] == [
        ("top", "cycles"),
        ("leaf", "misses"),
        ("top", "misses"),
    ]
    assert "for cycles, misses (2 samples" in retread("annotate", "--stdio", "--group", "-i", data)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("options", ["", "--group", "-n", "--percent-type global-period"])
def test_several_events_agree_with_perf(reference, two_events, grouped, options):
    arguments = ("annotate", "--stdio", "-i", two_events(grouped), *options.split())
    assert reference(*arguments, view=numbers)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "sieve",
        "-s sieve --percent-type global-period",
        "--percent-type global-period -C 1",
        "--percent-type local-hits -d primes",
        "--percent-limit 40",
        "--show-total-period -P",
        "-n",
    ],
)
def test_options_agree_with_perf(reference, samples, options):
    arguments = ("annotate", "--stdio", "-i", samples, *options.split())
    assert reference(*arguments, view=numbers)


def test_a_real_recording_agrees_with_perf(reference, perf, tmp_path):
    needs_perf_events(perf)
    (tmp_path / "spin.c").write_text("int main(void) { for (volatile long i = 0; i < 100000000; i++); }")
    run_tool("cc", "-O1", "-g", tmp_path / "spin.c", "-o", tmp_path / "spin")
    data = tmp_path / "perf.data"
    perf("record", "-e", "{cpu-clock,task-clock}:u", "-o", data, tmp_path / "spin")
    arguments = ("annotate", "--stdio", "-i", data, "-d", "spin")
    assert reference(*arguments, view=numbers)


def test_filters(retread, primes, samples):
    def count(*options):
        listings = parse(retread("annotate", "--stdio", "-n", "-i", samples, *options))
        return sum(int(number) for listing in listings for number in listing.hot().values())

    assert count() == count("-d", f"other,{primes.file}") == len(primes.sampled())
    assert count("-C", "1-3") == len(primes.sampled()) // 2


def test_percent_limit(retread, simple):
    for limit, names in [(20, ["top", "leaf"]), (20.1, ["top"])]:
        assert list(by_name(retread("annotate", "--stdio", "-i", simple, "--percent-limit", limit))) == names


def test_raw_bytes_and_intel_syntax(retread, simple):
    arguments = ("annotate", "-i", simple, "--asm-raw", "-M", "intel", "--objdump", "/nonexistent")
    assert "    0.00 :   401000:   b9 03 00 00 00  mov    ecx,0x3\n" in retread(*arguments, "--stdio")
    assert "  62.50      75 f7           ↑ jne     5\n" in retread(*arguments, "--stdio2")


def test_colors(retread, simple):
    assert "\033[31m  62.50\033[m" in retread("annotate", "--stdio", "--stdio-color", "always", "-i", simple)


def test_a_sample_inside_an_instruction_counts_for_it(retread, tiny, tmp_path):
    data = record(
        tiny, tmp_path / "perf.data", [(0, CALL, 1), (0, CALL + 1, 1), (0, CALL + 4, 1), (0, DEC, 1)]
    )
    assert parse(retread("annotate", "--stdio", "-i", data))[0].hot() == {CALL: "75.00", DEC: "25.00"}


def test_processes_that_map_a_program_at_different_addresses_add_up(retread, tiny, tmp_path):
    data = Recording()
    data.event()
    for pid, bias, address in ((1, 0x10000000, DEC), (2, 0x20000000, JNE)):
        tiny.map_into(data, pid, bias)
        data.sample(pid=pid, time=pid, ip=bias + address)
    (top,) = parse(retread("annotate", "--stdio", "-i", data.write(tmp_path / "perf.data")))
    assert top.hot() == {DEC: "50.00", JNE: "50.00"}
    assert top.lines[CALL].text == "call 401017 <leaf>"


def test_source_lines_have_their_true_numbers(retread, samples):
    text = SOURCE.read_text().splitlines()
    sieve = by_name(retread("annotate", "--stdio", "-i", samples))["sieve"]
    assert {(24, "static NOINLINE unsigned sieve(void)"), (13, "hash ^= value;")} <= set(sieve.source)
    assert all(text[number - 1].strip() == line for number, line in sieve.source)
    assert by_name(retread("annotate", "--stdio", "--no-source", "-i", samples))["sieve"].source == []


def test_print_line(retread, reference, primes, samples):
    def summary(output):
        return output.split(" Percent |")[0]

    arguments = ("annotate", "--stdio", "-l", "-i", samples, "sieve")
    assert " primes.c:28\n" in reference(*arguments, view=summary)
    assert f" {primes.file}.c:28\n" in summary(retread(*arguments, "-P"))
    assert " // primes.c:28\n" in retread("annotate", "--stdio", "-l", "-i", samples)


def test_moved_source_and_programs(retread, tmp_path):
    (tmp_path / "built").mkdir()
    data = Program(TARGETS["x86_64"], tmp_path / "built").record().rename(tmp_path / "perf.data")
    expected = retread("annotate", "--stdio", "-i", data)
    (tmp_path / "sources").mkdir()
    shutil.move(tmp_path / "built/primes.c", tmp_path / "sources")
    root = tmp_path / "root" / tmp_path.relative_to("/")
    root.mkdir(parents=True)
    shutil.move(tmp_path / "built", root)

    arguments = ("annotate", "--stdio", "-i", data, "--symfs", tmp_path / "root")
    assert "composite[i] = 1;" in expected and "composite[i] = 1;" not in retread(*arguments)
    assert (
        retread(*arguments, "--prefix", tmp_path / "sources", "--prefix-strip", len(tmp_path.parts))
        == expected
    )


def test_control_characters_are_escaped(retread, tmp_path):
    program = assemble(tmp_path, function("top", "call 1f") + function("odd_name", "1: ret"))
    program.file.write_bytes(program.file.read_bytes().replace(b"odd_name", b"odd\033[31m"))
    data = record(program, tmp_path / "perf.data", [(0, 0x401000, 1), (0, 0x401005, 1)], events=["ev\033"])
    for view in ("--stdio", "--stdio2"):
        printed = retread("annotate", view, "-i", data)
        assert "\033" not in printed and printed.count("odd\\x1b[31m") >= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("nothing", "no function called 'nothing' has samples"),
        ("-d other", "no samples that pass"),
        ("--percent-limit 99", "no function reaches --percent-limit 99"),
        ("--percent-limit much", "needs a percentage"),
        ("--percent-type local", "local-period, local-hits, global-period or global-hits"),
        ("-n --show-total-period", "cannot be used together"),
        ("--prefix-strip 1", "--prefix-strip needs --prefix"),
        ("-M reg-names-raw", "att or intel"),
        ("--symfs /nonexistent", "--symfs"),
        ("--tui", "needs a terminal"),
        ("--gtk", "--html"),
        ("--data-type", "not supported"),
        ("top leaf", "one symbol"),
        ("--html /nonexistent/page.html", "cannot create /nonexistent/page.html"),
        ("--html /dev/full", "No space left on device"),
    ],
)
def test_errors(retread, simple, options, message):
    done = retread.run("annotate", "-i", simple, *options.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_recording_cut_short_is_shown_as_far_as_it_goes(retread, primes, tmp_path):
    data = primes.start_recording()
    for time in range(1, 4):
        data.sample(pid=PID, time=time, ip=primes.functions["sieve"].start)
    (tmp_path / "cut.data").write_bytes(data.to_bytes(pipe=True)[:-5])
    done = retread.run("annotate", "--stdio", "-i", tmp_path / "cut.data")
    assert done.returncode == 1 and "cut.data" in done.stderr
    assert "(2 samples" in parse(done.stdout)[0].heading


def test_a_warning_unless_quiet_or_the_pipe_is_closed(retread, tiny, tmp_path):
    data = record(tiny, tmp_path / "perf.data", [(0, DEC, 1), (0, 0x900000, 3)])
    done = retread.run("annotate", "--stdio", "--percent-type", "global-period", "-i", data)
    assert parse(done.stdout)[0].hot() == {DEC: "25.00"}
    assert "50.0% of the samples are in code that has no symbol" in done.stderr
    assert retread.run("annotate", "-q", "-i", data).stderr == ""

    reading, writing = os.pipe()
    os.close(reading)
    done = retread.run("annotate", "-i", data, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")
