"""The tracer sees the true path, and retread and perf decode the recording to exactly that."""

import subprocess

import pytest

REMAP = "dynamic remap ./first.so ./second.so"
STATIC = (
    "threads exit-under-threads exec-from-thread children signals trap-flag timer restart job-control vdso"
)
SCENARIOS = ["known", "branches", REMAP, *(f"static {name}" for name in STATIC.split())]

VARIANTS = [
    "--cpus=1",
    "--cpus=2 --cycles",
    "--per-thread",
    "--no-time",
    "--no-time --cycles",
    "--no-return-compression",
    "--psb-period=64",
    "--skip=10000",
]


def labels(program, addresses):
    listing = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    names = {int(words[0], 16): words[2] for words in map(str.split, listing.splitlines())}
    return " ".join(names[int(address, 16)] for address in addresses)


@pytest.mark.parametrize("options", [(), ("--single-step",)])
def test_the_path_of_a_known_program(capture, programs, options):
    (path,) = capture("known", *options).path.values()
    assert labels(programs / "known", path) == (
        "_start again copy size fill back count repeat again copy size fill back count repeat "
        "save fetch mask shift here pick aim go leave exit"
    )


@pytest.mark.parametrize("command", ["branches", "static signals", "static trap-flag", "static jit"])
def test_emulation_gives_the_single_stepped_path(capture, command):
    (stepped,) = capture(command, "--no-aslr", "--single-step").path.values()
    (fast,) = capture(command, "--no-aslr").path.values()
    assert len(stepped) > 5000
    assert fast == stepped


@pytest.mark.parametrize("command", SCENARIOS)
def test_decodes_to_the_path(capture, reader, command):
    capture(command).check_with(reader)


@pytest.mark.parametrize("name", ["threads", "children", "timer", "restart", "job-control"])
def test_decodes_to_the_single_stepped_path(capture, reader, name):
    capture(f"static {name}", "--single-step").check_with(reader)


@pytest.mark.parametrize("command", ["static threads", "static signals"])
@pytest.mark.parametrize("options", VARIANTS)
def test_every_variant_decodes_to_the_path(capture, reader, command, options):
    capture(command, *options.split()).check_with(reader)


@pytest.mark.parametrize("options", ["--cpus=1", "--per-thread", "--cycles"])
def test_children_decode_in_other_variants(capture, reader, options):
    capture("static children", options).check_with(reader)


def test_threads_have_their_names_and_cpus(capture, reader):
    result = capture("static threads")
    assert len(result.path) == 4
    lines = result.script(reader, "--itrace=i100i", "-F", "comm,cpu").splitlines()
    places = {tuple(line.strip().rsplit(" ", 1)) for line in lines}
    assert {name for name, _ in places} == {"static", "a worker"}
    assert {cpu for _, cpu in places} == {"[000]", "[001]", "[002]", "[003]"}


def test_code_is_named_after_the_library_mapped_at_the_time(capture, reader):
    lines = capture(REMAP).script(reader, "--itrace=c", "-F", "ip,addr,sym,dso").splitlines()
    called = [line.rsplit("/", 1)[1] for line in lines if " plugin (" in line]
    assert called == ["first.so)", "second.so)", "first.so)"]


def test_the_vdso_is_found(capture, reader):
    assert "clock_gettime ([vdso])" in capture("static vdso").script(reader, "--itrace=b", "-F", "ip,sym,dso")


@pytest.mark.parametrize("options", [(), ("--cpus=2", "--cycles"), ("--per-thread",), ("--no-time",)])
def test_raw_instruction_trace_is_perfs(capture, reference, options):
    result = capture("static threads", *options)
    lines = result.script(reference, "--insn-trace=raw").splitlines()
    assert len(lines) == sum(map(len, result.path.values()))


@pytest.mark.parametrize("options", [(), ("--no-time",), ("--cycles", "--psb-period=64"), ("--last=999",)])
@pytest.mark.parametrize("arguments", ["", "recursion", "tangled loop"])
def test_every_round_of_a_loop_without_packets_decodes(capture, reader, arguments, options):
    capture(f"loops {arguments}", "--limit=5k", *options).check_with(reader)


def test_a_jump_to_itself_is_told_of(capture, retread):
    result = capture("loops jump to itself", "--limit=1006", "-q")
    assert "lacks 1000 rounds of a jump to itself" in result.done.stderr
    assert "jumps to itself" in retread.run("check", "-i", result.data).stdout
    assert "jumps to itself" in retread.run("script", "-i", result.data).stderr
