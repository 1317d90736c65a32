"""Every source of trace by every command and format.

A cell gives what really ran, or is refused for a reason that the manual gives.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass

import pytest
from annotate.listings import parse
from formats.profiles import OUTSIDE, read_bolt, read_drcov, read_lcov, read_llvm
from matrix.sources import SOURCES, UNMAPPED
from support.perfetto import outline, timeline
from support.program import ROOT
from support.reports import entries


@dataclass
class Refusal:
    message: str
    manual: str  # a pattern for a line in docs/


def lacks_trace(option):
    return Refusal(f"holds no trace, which {option} needs", f"`{option}`.* without a trace")


REFUSALS = {
    ("branch-stacks", "insn_trace"): lacks_trace("--insn-trace"),
    ("branch-stacks", "jsonl_insn_trace"): lacks_trace("--insn-trace"),
    ("branch-stacks", "graph_function"): lacks_trace("--insn-trace"),
    ("branch-stacks", "call_trace"): lacks_trace("--call-trace"),
    ("branch-stacks", "jsonl_call_trace"): lacks_trace("--call-trace"),
    ("branch-stacks", "call_ret_trace"): lacks_trace("--call-ret-trace"),
    ("branch-stacks", "ranges"): lacks_trace("--ranges"),
    ("branch-stacks", "perfetto"): Refusal(
        "calls of an instruction trace", r"^\| `perfetto` .*\| A trace \|$"
    ),
    ("arm-spe", "perfetto"): Refusal(
        "calls of an instruction trace", "`--format perfetto`.* refused for SPE"
    ),
} | {
    ("arm-spe", name): Refusal(f"holds no trace, which {option} needs", f"`{option}`.* refused for SPE")
    for option, names in {
        "--insn-trace": ("insn_trace", "jsonl_insn_trace", "graph_function"),
        "--call-trace": ("call_trace", "jsonl_call_trace"),
        "--call-ret-trace": ("call_ret_trace",),
        "--ranges": ("ranges",),
    }.items()
    for name in names
}
REFUSALS |= {
    (source, name): Refusal(f"holds no trace, which {asker} needs", "Samples.* are refused")
    for source in ("branch-stacks", "arm-spe")
    for name, asker in (("calls", "calls"), ("last", "--last"), ("diff", "diff"))
}
REFUSALS |= {
    (source, name): Refusal("holds no trace", manual)
    for source, names, manual in (
        ("branch-stacks", ("lcov", "drcov"), r"^\| `lcov` .*\| A trace \|$"),
        ("arm-spe", ("lcov", "drcov", "bolt", "llvm"), "Arm SPE.* are refused for all four"),
    )
    for name in names
}
REFUSALS |= {
    (source, "profile_with_loss"): REFUSALS[source, "drcov"] for source in ("branch-stacks", "arm-spe")
}


class Refused(AssertionError):
    """retread failed; the argument is the finished process."""


class Cell:
    """Runs retread on the recording of one source."""

    def __init__(self, retread, source, directory):
        self.retread, self.source, self.directory = retread, source, directory
        self.use(source.whole())

    def use(self, data):
        self.input = data.write(self.directory / "perf.data")

    def run(self, *arguments, **options):
        done = self.retread.run(*arguments, **options)
        if done.returncode:
            raise Refused(done)
        return done

    def __call__(self, command, *options, quiet=True):
        done = self.run(command, "-i", self.input, *options)
        assert not (quiet and done.stderr), done.stderr
        return done.stdout

    def samples(self, *options, quiet=True):
        """The samples of --format jsonl."""
        header, *rest = map(
            json.loads, self("script", "--format", "jsonl", *options, quiet=quiet).splitlines()
        )
        assert header["type"] == "header"
        return [one for one in rest if one["type"] == "sample"]

    def named(self, text):
        """The addresses in TEXT that have a name, which must be the right one."""
        found = re.findall(r"\b([0-9a-f]+) (\w+)\+0x([0-9a-f]+) \((.*?)\)", text)
        return [self.checked(int(at, 16), name, int(offset, 16), file) for at, name, offset, file in found]

    def address_of(self, place):
        """The same for one place of --format jsonl."""
        return self.checked(int(place["ip"], 16), place["sym"], place["symoff"], place["dso"])

    def checked(self, address, name, offset, file):
        assert (name, offset, file) == (*self.source.place(address), str(self.source.program))
        return address

    def expect_shown(self, found, kind):
        """FOUND has the named addresses of each line. A branch has two, an end of the trace only one."""
        source = self.source
        if source.title is None:
            assert found == [(source.path[-1],)]
        elif not source.has_flow:
            assert found == [(start,) for start, _ in source.branches]
        else:
            wanted = [pair for pair in source.branches if kind == "branches" or pair[1] in source.functions]
            assert [one for one in found if len(one) == 2] == wanted


COMMANDS = {}


def command(function):
    COMMANDS[function.__name__] = function
    return function


def text_lines(cell, *options):
    return [tuple(cell.named(line)) for line in cell("script", *options).splitlines()]


def jsonl_lines(cell, *options):
    places = ((one, one.get("to", {})) for one in cell.samples(*options))
    return [tuple(cell.address_of(place) for place in pair if "sym" in place) for pair in places]


@command
def script(cell, source):
    cell.expect_shown(text_lines(cell), source.shown_by_default)


@command
def branches(cell, source):
    cell.expect_shown(text_lines(cell, "--itrace=b"), "branches")


@command
def every_third_instruction(cell, source):
    found = cell.named(cell("script", "--itrace=i3i"))
    assert found == (source.path[2::3] if source.title else source.path[-1:])


@command
def insn_trace(cell, source):
    source.needs_disassembler()
    text = cell("script", "--insn-trace")
    assert cell.named(text) == source.path
    assert text.partition(")")[2].split()[0] == source.first_mnemonic


@command
def graph_function(cell, source):
    found = cell.named(cell("script", "--insn-trace=raw", "--graph-function", "work"))
    assert found == [at for at, stack in zip(source.path, source.stacks, strict=True) if "work" in stack]


def indented_calls(text):
    """(depth, function) of each line for a function that main calls, directly or not."""
    found = [(len(line[0]), line[1]) for line in re.findall(r"^(.*\)[ \t]+)(work|leaf)\b", text, re.M)]
    return [((column - found[0][0]) // 4 + 1, name) for column, name in found]


@command
def call_trace(cell, source):
    assert indented_calls(cell("script", "--call-trace")) == source.calls


@command
def call_ret_trace(cell, source):
    lines = cell("script", "--call-ret-trace").splitlines()
    calls, returns = ("\n".join(line for line in lines if word in line) for word in (" call ", " return "))
    assert indented_calls(calls) == source.calls
    ended = [
        old[-1] for old, new in zip(source.stacks, source.stacks[1:], strict=False) if len(new) < len(old)
    ]
    assert [name for _, name in indented_calls(returns)] == ended


@command
def ranges(cell, source):
    source.needs_disassembler()
    listed = re.findall(r"^\t +([0-9a-f]+):\t", cell("script", "--ranges"), re.M)
    assert [int(address, 16) for address in listed] == source.path


@command
def dump(cell, source):
    assert source.in_dump in cell("script", "-D")


@command
def jsonl(cell, source):
    cell.expect_shown(jsonl_lines(cell), source.shown_by_default)


@command
def jsonl_branches(cell, source):
    cell.expect_shown(jsonl_lines(cell, "--itrace=b"), "branches")


@command
def jsonl_unreadable_code(cell, source):
    cell.use(source.with_detour())
    if not source.has_flow:
        found = [(one, {"ip": one["addr"]}) for one in cell.samples("--itrace=b", "-F", "ip,addr")]
    elif source.title:
        found = [(one, one["to"]) for one in cell.samples("--itrace=b", quiet=False)]
    else:
        found = [(one["from"], one["to"]) for one in cell.samples("-F", "brstack")[0]["branches"]]
    assert [int(to["ip"], 16) for start, to in found if int(start["ip"], 16) == source.jump] == [UNMAPPED]


@command
def jsonl_insn_trace(cell, source):
    source.needs_disassembler()
    samples = cell.samples("--insn-trace")
    assert list(map(cell.address_of, samples)) == source.path
    assert samples[0]["disasm"].split()[0] == source.first_mnemonic


@command
def jsonl_call_trace(cell, source):
    found = [(one.get("depth"), one.get("to", {}).get("sym")) for one in cell.samples("--call-trace")]
    assert [call for call in found if call[1] in ("work", "leaf")] == source.calls


@command
def folded(cell, source):
    weights = Counter(source.stacks if source.title else source.stacks[-1:])
    if not source.has_flow:
        weights = Counter(stack[-1:] for stack in source.stacks)
    expected = [f"prog;{';'.join(stack)} {weight}" for stack, weight in sorted(weights.items())]
    assert cell("script", "--format", "folded").splitlines() == expected


@command
def perfetto(cell, source):
    (((_, _, thread), slices),) = timeline(cell.run, cell.input).items()
    calls = [line for line in outline(slices) if "[not traced]" not in line]
    assert (thread, calls) == ("prog", ["main", *(" " * depth + name for depth, name in source.calls)])


def expect_edges(edges, source):
    """A branch stack's last instruction is the sample, which a profile leaves out, as it does the first."""
    within = Counter({ends: count for ends, count in edges.branches.items() if OUTSIDE not in ends})
    assert within == Counter(source.branches)
    ran = Counter()
    for (first, last), count in edges.ranges.items():
        ran.update({at: count for at in set(source.path) if first <= at <= last})
    assert ran == Counter(source.path if source.title else source.path[1:-1])


@command
def bolt(cell, source):
    expect_edges(read_bolt(cell("script", "--format", "bolt")), source)


@command
def llvm(cell, source):
    expect_edges(read_llvm(cell("script", "--format", "llvm"), source.code_page), source)


@command
def drcov(cell, source):
    with open(cell.directory / "drcov", "wb") as file:
        cell.run("script", "-i", cell.input, "--format", "drcov", stdout=file)
    blocks = read_drcov((cell.directory / "drcov").read_bytes())[str(source.program)]
    covered = [at for start, size in blocks for at in range(start, start + size) if at in source.lines]
    assert covered == sorted(set(source.path))


@command
def lcov(cell, source):
    source.add_lines()
    cell.use(source.whole())
    found = {line: count for (_, line), count in read_lcov(cell("script", "--format", "lcov")).lines.items()}
    assert found == {line: source.counts[at] for at, line in source.lines.items()}


@command
def profile_with_loss(cell, source):
    cell.use(source.with_loss())
    done = cell.run("script", "-i", cell.input, "--format", "drcov")
    assert done.stdout and f"{cell.input}: the counts are a lower bound" in done.stderr


def annotated(source):
    """How often each instruction ran, or was sampled if there is no whole trace."""
    return source.counts if source.title else Counter(source.path[-1:])


def counting(source):
    """The options with which annotate counts each instruction once, and not for each of its events."""
    return [] if source.has_flow else ["--itrace=i1i"]


@command
def annotate_stdio(cell, source):
    source.needs_disassembler()
    listings = parse(cell("annotate", "--stdio", "-n", *counting(source)))
    lines = {at: line for one in listings for at, line in one.lines.items()}
    exact = source.title and source.has_flow
    found = {at: line.figure("count") if exact else line.numbers[0] for at, line in lines.items()}
    assert +Counter({at: int(count or 0) for at, count in found.items()}) == annotated(source)


@command
def annotate_stdio2(cell, source):
    source.needs_disassembler()
    text = cell("annotate", "--stdio2", "-n", *counting(source), "main")
    found = [int(count) for count in re.findall(r"^ *([1-9]\d*) ", text, re.M)]
    assert found == [
        count for at, count in sorted(annotated(source).items()) if source.place(at)[0] == "main"
    ]


@command
def annotate_html(cell, source):
    source.needs_disassembler()
    found = Counter()
    page = cell("annotate", "--html", "-", *counting(source))
    for code in map(json.loads, re.findall(r'id="code-\d+">(.*?)</script>', page)):
        for offset, *_, hits in (row[:9] for row in code["instructions"]):
            found[int(code["address"], 16) + offset] += sum(samples for samples, _ in hits.values())
    assert +found == annotated(source)


@command
def report(cell, source):
    text = cell(
        "report",
        "-s",
        "dso",
        "--no-children",
        "-g",
        "folded,0,caller,count",
        "--no-branch-stack",
        "-n",
        *counting(source),
    )
    if source.title and source.has_flow:
        chains = {line for line in text.splitlines() if line[:1].isdigit()}
        assert chains == {f"{count} {';'.join(stack)}" for stack, count in Counter(source.stacks).items()}
    assert [int(row[1]) for row in entries(text).values()] == [annotated(source).total()]


@command
def calls(cell, source):
    _, *found = map(json.loads, cell("calls", "work", "--format=jsonl").splitlines())
    in_work = [stack for stack in source.stacks if "work" in stack]
    count = sum(source.functions.get(address) == "work" for address in source.path)
    assert [call["number"] for call in found] == list(range(1, count + 1))
    assert sum(call["instructions"] for call in found) == len(in_work)
    assert f"work: {count} call" in cell("calls", "work", "--explain")


@command
def last(cell, source):
    source.needs_disassembler()
    found = re.findall(r"^ +([0-9a-f]+) \w+\+0x", cell("script", "--last=5"), re.M)
    assert [int(address, 16) for address in found][:5] == source.path[-5:]


@command
def diff(cell, source):
    assert not cell.run("diff", cell.input, cell.input).stdout


@command
def check(cell, source):
    report = " ".join(cell("check", "--strict").split())
    if source.title:
        assert f"Trace {source.title}" in report
        assert (
            f"Decoded {len(source.path)} {'instructions' if source.has_flow else 'records'}, 0 gaps" in report
        )
    else:
        assert "1 sample with branch stacks" in report
    assert f"found found {source.program} No problems." in report


@command
def check_lost_data(cell, source):
    cell.use(source.with_loss())
    problems = re.findall(r"^- (.*)", cell("check"), re.M)
    assert len(problems) == 1 and "lost" in problems[0].lower(), problems


@command
def bundle(cell, source):
    cell("bundle", "-o", cell.directory / "bundle.tar.zst", quiet=False)
    cell.input.unlink()
    source.program.unlink()
    cell.input = cell.directory / "bundle.tar.zst"
    if not source.has_flow:
        text = cell("script", "--itrace=i1i", "-F", "+insn")
        assert cell.named(text) == source.path and text.count(" insn: ") == len(source.path)
    elif source.title:
        assert cell.named(cell("script", "--insn-trace=raw")) == source.path
    else:
        listed = re.findall(r"^\t([0-9a-f]{16})\tinsn:", cell("script", "-F", "ip,brstackinsn"), re.M)
        assert [int(address, 16) for address in listed] == source.path


@command
def buildid_list(cell, source):
    data, build_id = source.whole(), bytes(range(20))
    data.build_id("/opt/library.so", build_id)
    cell.use(data)
    assert cell("buildid-list") == f"{build_id.hex()} /opt/library.so\n"


def cells():
    for kind in SOURCES:
        for name in COMMANDS:
            yield pytest.param(kind, name, id=f"{kind.name}-{name}")


@pytest.mark.parametrize("kind, name", list(cells()))
def test_cell(retread, tmp_path, kind, name):
    source = kind(tmp_path)
    cell, refusal = Cell(retread, source, tmp_path), REFUSALS.get((kind.name, name))
    if not refusal:
        COMMANDS[name](cell, source)
        return
    with pytest.raises(Refused) as refused:
        COMMANDS[name](cell, source)
    (done,) = refused.value.args
    assert done.returncode == 1 + (name == "diff") and not done.stdout and refusal.message in done.stderr
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert re.search(refusal.manual, manual, re.M), f"no line of docs/ matches {refusal.manual}"


def test_the_tables_name_only_cells_that_exist():
    names = {kind.name for kind in SOURCES}
    assert [key for key in REFUSALS if key[0] not in names or key[1] not in COMMANDS] == []
