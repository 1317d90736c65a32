"""The formats bolt, llvm and drcov against the path that really ran."""

import shutil
from collections import Counter
from itertools import pairwise

import pytest
from coresight.test_threads import OTHER, wander
from formats.profiles import (
    MACHINE,
    ORDERS,
    OUTSIDE,
    PROGRAMS,
    Edges,
    Instruction,
    Run,
    build,
    drcov_of,
    edges_of,
    llvm_base,
    read_bolt,
    read_llvm,
    read_x86,
)
from support import arm_programs as arm
from support import bts, etm, etm_capture, pt
from support import perfdata as pd
from support.pt_machine import Machine
from support.pt_programs import KERNEL_TEXT, PID, assemble, recording_of
from support.pt_script import SOURCE, outcomes_of
from support.toolchain import needs, run_tool

LAYOUTS = {
    "pie": ["-pie", "-fPIE"],
    "fixed": ["-no-pie", "-fno-PIE"],
    "lld": ["-pie", "-fPIE", "-fuse-ld=lld"],
    "lld-fixed": ["-no-pie", "-fuse-ld=lld"],
}


def expect_edges(run, program, true, *options):
    assert read_bolt(run("bolt", *options)) == true
    arriving = Counter({ends: count for ends, count in true.branches.items() if ends[1] is not OUTSIDE})
    assert read_llvm(run("llvm", *options), llvm_base(program)) == Edges(arriving, true.ranges)


def expect_blocks(blocks, true, code):
    """Each instruction that ran is in one block, and no block goes on past a branch or a target."""
    ran, _ = true.spread(code)
    covered = [at for start, size in blocks for at in range(start, start + size) if at in code]
    assert covered == sorted(ran)
    assert {start for start, _ in blocks} >= {first for first, _ in true.ranges}
    assert {start + size for start, size in blocks} >= {last + code[last].size for _, last in true.ranges}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("edges") / "machine", "-O2", *MACHINE)


@pytest.fixture(scope="module")
def run(retread, program):
    return Run(retread, program.with_name("one.data"), [program], "--per-thread")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_a_child_and_a_signal_in_each_layout(retread, tmp_path, layout):
    needs(*["ld.lld"] * ("lld" in layout))
    program = build(tmp_path / "machine", "-O2", *LAYOUTS[layout], *MACHINE)
    run = Run(retread, tmp_path / "perf.data", [program], "--per-thread")
    true = run.edges(program)
    assert len(run.paths(program)) == 4
    expect_edges(run, program, true)
    expect_blocks(drcov_of(run)[str(program)], true, read_x86(program))


def test_a_shared_library_in_processes_that_have_it_at_different_addresses(retread, tmp_path):
    library = build(tmp_path / "libshapes.so.1", "-O2", "-shared", "-fPIC", MACHINE[1])
    program = build(tmp_path / "machine", "-O2", MACHINE[0], library)
    run = Run(retread, tmp_path / "perf.data", ["sh", "-c", f"{program}; {program} x; :"], "--per-thread")
    expect_edges(run, library, run.edges(library), "--dsos", library.name)
    expect_edges(run, program, run.edges(program), "--dsos", program)
    assert list(drcov_of(run, "--dsos", f"machine,{library}")) == [str(library), str(program)]
    done = retread.run("script", "-i", run.data, "--format", "bolt")
    assert (done.returncode, done.stdout) == (1, "")
    assert "describes one file, but 2 ran" in done.stderr and "choose one with --dsos" in done.stderr


def test_exceptions(retread, tmp_path):
    program = build(tmp_path / "orders", "-O2", *ORDERS, compiler="g++")
    run = Run(retread, tmp_path / "perf.data", [program], "--per-thread")
    expect_edges(run, program, run.edges(program))


def test_threads_that_move_between_cpus_on_any_number_of_threads(retread, program, tmp_path):
    run = Run(retread, tmp_path / "perf.data", [program, *"x" * 30], "--psb-period", "2048")
    true, code, text = run.edges(program), read_x86(program), run("bolt", "-j1")
    assert (read_bolt(text).branches, read_bolt(text).spread(code)) == (true.branches, true.spread(code))
    assert run("bolt", "-j2") == run("bolt", "-j5") == text


def test_one_thread(run, program):
    worker = list(run.paths(program))[1]
    expect_edges(run, program, run.edges(program, worker), "--tid", worker)


def test_recordings_add_up_even_with_a_copy_of_the_program(retread, run, program, tmp_path):
    copy = shutil.copy(program, tmp_path / "copy")
    other = Run(retread, tmp_path / "two.data", [copy, "x"], "--per-thread")
    retread("bundle", "-i", other.data, "-o", tmp_path / "two.tar.zst")
    true = run.edges(program) + other.edges(copy) + run.edges(program)
    expect_edges(run, program, true, "-i", other.data, "-i", run.data)
    copy.unlink()
    inputs = ["-i", tmp_path / "two.tar.zst", "-i", run.data, "-i", run.data]
    assert read_bolt(retread("script", "--format", "bolt", *inputs)) == true


def test_a_recording_that_is_cut_short_gives_what_it_has_and_fails(retread, run, tmp_path):
    (tmp_path / "cut").write_bytes(run.data.read_bytes()[: run.data.stat().st_size * 3 // 4])
    done = retread.run("script", "--format=bolt", "-i", tmp_path / "cut", "-i", run.data)
    whole, found = read_bolt(run("bolt")).branches, read_bolt(done.stdout).branches
    assert done.returncode == 1 and str(tmp_path / "cut") in done.stderr
    assert whole < found <= whole + whole


def test_the_best_copy_of_a_program_is_used_in_any_order(retread, tmp_path):
    program = build(tmp_path / "machine", "-O0", *MACHINE)
    run = Run(retread, tmp_path / "perf.data", [program])
    retread("bundle", "-i", run.data, "-o", tmp_path / "b.tar.zst")
    twice = run("lcov", "-i", run.data)
    run_tool("strip", program)
    assert run("lcov", "-i", tmp_path / "b.tar.zst") == twice


def test_builds_without_an_id_are_told_apart(retread, tmp_path):
    for level in "12":
        program = build(tmp_path / "machine", f"-O{level}", "-Wl,--build-id=none", *MACHINE)
        retread(
            "bundle",
            "-i",
            Run(retread, tmp_path / level, [program]).data,
            "-o",
            tmp_path / f"{level}.tar.zst",
        )
    assert retread("script", "--format=bolt", "-i", tmp_path / "2.tar.zst", "-i", tmp_path / "2")
    done = retread.run("script", "--format=bolt", "-i", tmp_path / "1.tar.zst", "-i", tmp_path / "2")
    assert done.returncode == 1 and "different builds" in done.stderr


def test_a_source_beyond_a_symbolic_link(retread, tmp_path):
    (tmp_path / "real/build").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/build")
    (tmp_path / "real/m.c").write_text("int main(void) { return 0; }")
    run_tool("gcc", "-g", "-o", tmp_path / "m", f"{tmp_path}/link/../m.c")
    assert f"SF:{(tmp_path / 'real/m.c').resolve()}\n" in Run(
        retread, tmp_path / "perf.data", [tmp_path / "m"]
    )("lcov")


def test_the_end_of_a_run_is_a_lower_bound(retread, program, tmp_path):
    run = Run(retread, tmp_path / "perf.data", [program], "--last=1000")
    assert "begins in the middle of a run" in retread.run("script", "-i", run.data, "--format=lcov").stderr


def test_percentages_of_a_capture_s_time(retread, program, tmp_path):
    data = Run(retread, tmp_path / "perf.data", [program]).data
    whole, *halves = (
        retread("script", "-i", data, "--itrace=i1i", "-F", "ip", *time).split()
        for time in ([], ["--time=50%/1"], ["--time=50%/2"])
    )
    assert all(halves) and halves[0] + halves[1] == whole


def test_other_output_reads_only_the_last_recording(retread, run):
    options = ["--format", "folded", "-i", run.data]
    assert retread("script", "-i", "/nowhere", *options) == retread("script", *options)


def test_different_builds_are_not_added(retread, tmp_path):
    for level in "12":
        Run(retread, tmp_path / level, [build(tmp_path / "machine", f"-O{level}", *MACHINE)])
        retread("bundle", "-i", tmp_path / level, "-o", tmp_path / f"{level}.tar.zst")
    done = retread.run("script", "--format=llvm", "-i", tmp_path / "1.tar.zst", "-i", tmp_path / "2.tar.zst")
    assert (done.returncode, done.stdout) == (1, "") and "different builds" in done.stderr


@pytest.mark.parametrize("wide", [True, False], ids=["arm64", "thumb"])
def test_coresight_against_qemu(retread, tmp_path, wide):
    needs(etm_capture.emulator(wide))
    options = ["-O2", "-static", "-Wl,--build-id", *["-mthumb"] * (not wide)]
    source, compiler = PROGRAMS / "../../coresight/programs/words.c", etm_capture.cross_tool(wide, "gcc")
    program = build(tmp_path / "words", *options, source, compiler=compiler)
    run = Run(retread, tmp_path / "perf.data")
    path = etm_capture.capture(run.data, program, ["1"])
    listed = etm_capture.read_instructions(program)
    code = {at: Instruction(size, kind == "always") for at, (size, _, kind) in listed.items()}
    true = edges_of([path], code)
    expect_edges(run, program, true)
    expect_blocks(drcov_of(run)[str(program)], true, code)


@pytest.fixture
def prog(tmp_path):
    return assemble(tmp_path / "prog", SOURCE)


def bolt_of(retread, data, prog, *options):
    return retread.run(
        "script", "--format=bolt", "-i", data.write(prog.path.with_name("perf.data")), *options
    )


def test_ranges_that_interrupts_cut_are_joined_across_cpus(retread, prog):
    """The thread moves just before and just after the call of work, inside work, and inside main."""
    data, stops = recording_of(prog, per_cpu=True), [prog.again, prog.work, prog.work + 1, prog.again + 7]
    whole = recording_of(prog).add(pt.Packets().sync(tsc=1000).begin(prog.main).tnt(outcomes_of(1)).end())
    for number, (start, stop) in enumerate(pairwise([prog.main, *stops, None])):
        trace = pt.Packets().sync(tsc=1000 * (number + 1)).begin(start)
        data.itrace_start(PID, cpu=number, time=1)
        if start == prog.work + 1:
            trace.tnt("T").tip(prog.again + 5)
        data.add(trace.fup(stop).end() if stop else trace.tnt("N").end(), cpu=number)
    assert bolt_of(retread, data, prog).stdout == bolt_of(retread, whole, prog).stdout != ""


def test_ranges_after_returns_are_marked(retread, prog):
    done = bolt_of(retread, bts.sampled_branches(prog, bts.one_round(prog) * 2), prog)
    starts = {line.split()[1] for line in done.stdout.splitlines() if line[0] == "F"}
    assert starts == {f"{at:x}" for at in (prog.again, prog.work, prog.leaf)}


def stacks_of(prog, kinds=pd.BRANCH_ANY):
    data = pd.Recording()
    data.event("cycles", pd.IP | pd.TID | pd.TIME | pd.BRANCH_STACK, branch_sample_type=kinds)
    return bts.described(data, prog)


def test_branch_stacks_have_mispredictions_and_no_interrupts(retread, prog):
    data, kernel = stacks_of(prog), 0xFFFFFFFF81000000
    stack = [(prog.again, prog.work, {"mispred": 1}), (kernel, prog.work + 1), (prog.work + 1, prog.leaf)]
    data.sample(pid=PID, time=1000, ip=prog.leaf, branches=stack[::-1])
    assert [line for line in bolt_of(retread, data, prog).stdout.splitlines() if line[0] == "B"] == [
        f"B {prog.again:x} {prog.work:x} 1 1",
        f"B {prog.work + 1:x} {prog.leaf:x} 1 0",
    ]


def test_stacks_of_calls_alone_are_refused(retread, prog):
    done = bolt_of(retread, stacks_of(prog, kinds=1 << 4), prog)
    assert done.returncode == 1 and "no stacks of all branches" in done.stderr


def test_a_missing_program_is_an_error(retread, prog):
    data = stacks_of(prog)
    data.sample(pid=PID, time=1000, ip=prog.leaf, branches=bts.one_round(prog)[::-1])
    prog.path.unlink()
    done = bolt_of(retread, data, prog)
    assert (done.returncode, done.stdout) == (1, "") and f"needs the code of {prog.path}" in done.stderr


@pytest.mark.parametrize(
    "options, message",
    [
        ("-F ip", "cannot be used with --fields"),
        ("-S main", "cannot be used with --symbols"),
        ("--itrace=i1i", "cannot be used with --itrace"),
        ("--graph-function main", "cannot be used with --graph-function"),
        ("--header", "cannot be used with --header"),
        ("--last 3", "--last cannot be used with --format"),
        ("--no-itrace", "holds no trace"),
        ("--dsos nothing", "no code that ran passes the filters"),
        ("--pid 1", "no code that ran passes the filters"),
        ("-i /nowhere", "cannot open /nowhere"),
    ],
)
@pytest.mark.parametrize("name", ["lcov", "bolt", "llvm", "drcov"])
def test_refusals(retread, run, name, options, message):
    done = retread.run("script", "-i", run.data, "--format", name, *options.split())
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


@pytest.mark.parametrize(
    "shape", [{}, {"all_cpus": True, "cycles": True}, {"all_cpus": True, "pokes": True}, {"overflows": True}]
)
def test_the_kernel_of_a_whole_machine(retread, tmp_path, shape):
    machine = Machine(tmp_path, 3, cpus=2, **shape)
    data, kernel = machine.run(60000).write(tmp_path / "perf.data"), machine.kernel.path
    options = ["script", "-i", data, "-k", kernel, "--dsos", "[kernel.kallsyms]", "--format=bolt"]
    done = retread.run(*options, "-j1")
    true = Counter(ran.address for cpu in machine.cpus for ran in cpu.path if ran.address >= KERNEL_TEXT)
    found = Counter()
    for (first, last), count in read_bolt(done.stdout).ranges.items():
        found.update({at: count for at in true if first <= at <= last})
    assert found == true and len(true) > 20
    assert ("the counts are a lower bound" in done.stderr) == ("overflows" in shape)
    assert retread(*options, "-j3") == done.stdout


def test_coresight_with_interrupts_on_any_number_of_threads(retread, tmp_path):
    data = arm.recording_of(arm.write_program(tmp_path / "prog"), config=etm.CONTEXT_IDS)
    data.comm(arm.PID, "other", tid=OTHER)
    trace, count = wander(1, 200_000)
    data.trace(etm.frames((0x10, trace)), pid=arm.PID)
    run = Run(retread, data.write(tmp_path / "perf.data"))
    ranges = read_bolt(run("bolt", "-q", "-j1")).ranges
    assert sum(((last - first) // 4 + 1) * times for (first, last), times in ranges.items()) == count
    assert [last - first for first, last in ranges if arm.WORK <= first < arm.HANDLER] == [8]
    assert run("bolt", "-q", "-j1") == run("bolt", "-q", "-j4")
