"""The options that choose samples."""

import pytest
from support import perfdata as p

BASIC = p.IP | p.TID | p.TIME | p.CPU | p.PERIOD | p.IDENTIFIER


@pytest.fixture
def data(scene):
    """Sample N has period N, and the time 10 + N seconds."""
    data = scene.recording(("cycles", BASIC, {}), ("on", BASIC, {}), ("off", BASIC, {}))
    data.comm(9, "other")
    cycles, on, off = data.events
    rows = [
        (cycles, 7, 7, 0, 0x401000, p.USER),
        (on, 7, 8, 1, 0x401006, p.USER),
        (cycles, 7, 8, 2, 0x40100C, p.USER),
        (off, 9, 9, 3, 0x1234, p.USER),
        (cycles, 9, 9, 0, 0xFFFFFFFF81000100, p.KERNEL),
    ]
    for number, (event, pid, tid, cpu, ip, misc) in enumerate(rows):
        data.sample(
            event, pid=pid, tid=tid, cpu=cpu, ip=ip, misc=misc, period=number, time=(10 + number) * 10**9
        )
    data.feature("SAMPLE_TIME", data.words([10 * 10**9, 14 * 10**9]))
    return data


def kept(script, data, *options, **how):
    return "".join(script(data, "-F", "period", *options, **how).split())


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--time", "11,13"], "123"),
        (["--time", "11.000000001,"], "234"),
        (["--time", ",10.5"], "0"),
        (["--time", "10,10.5 12.5,13"], "03"),
        (["--time", "50%"], "01"),
        (["--time", "50%/2"], "234"),
        (["--time", "25%/1,25%/3"], "02"),
        (["--time", "0%-10%,70%-100%"], "034"),
        (["--time", "1,2", "--reltime"], "12"),
        (["-C", "0"], "04"),
        (["--cpu", "1,2-3"], "123"),
        (["--pid", "9"], "34"),
        (["--tid", "7,9"], "034"),
        (["-c", "worker,other"], "1234"),
        (["-S", "leaf,schedule"], "24"),
        (["-S", "0x401006"], "1"),
        (["-S", "401000", "--addr-range", "7"], "01"),
        (["--dsos", "prog"], "012"),
        (["--dsos", "[kernel.kallsyms]"], "4"),
        (["--pid", "7", "-C", "0-1", "-S", "main"], "01"),
        (["--switch-on", "on"], "234"),
        (["--switch-off", "off"], "0124"),
        (["--switch-on", "on", "--switch-off", "off"], "2"),
        (["--switch-on", "on", "--switch-off", "off", "--show-on-off-events"], "123"),
    ],
)
def test_filters(script, data, options, expected):
    assert kept(script, data, *options) == expected


def test_open_end_counts_from_the_first_sample(script, data):
    assert kept(script, data, "--time", "3,", "--reltime", like_perf=False) == "34"


def test_dso_by_path_and_names_from_a_file(script, scene, data, tmp_path):
    assert kept(script, data, "--dsos", scene.program) == "012"
    (tmp_path / "names").write_text("leaf\nschedule\n")
    assert kept(script, data, "-S", f"file://{tmp_path}/names") == "24"


@pytest.mark.parametrize(
    "options, message",
    [
        (["--time", "12"], "Invalid time string"),
        (["--time", "13,12"], "Invalid time string"),
        (["--time", "10,12 11,13"], "Invalid time string"),
        (["--time", "1.0123456789,"], "Invalid time string"),
        (["--time", "60%/2"], "Invalid time string"),
        (["-C", "1-"], "Invalid cpu_list"),
        (["-C", "4"], "Requested CPU 4 too large"),
        (["--switch-on", "nothing"], "switch-on event not found (nothing)"),
    ],
)
def test_bad_filters(script, data, options, message):
    assert message in script.error(data, *options)


def test_filters_that_the_recording_cannot_serve(script, scene):
    data = scene.recording(("cycles", p.IP | p.TID | p.TIME, {}))
    data.sample(pid=7, time=5)
    assert "File does not contain CPU events" in script.error(data, "-C", "0")
    assert "no first/last sample time" in script.error(data, "--time", "10%")
    assert "needs numbers" in script.error(data, "--pid", "me", like_perf=False)


def test_other_records_have_the_columns_of_their_event(script, scene):
    data = scene.recording(("cycles", BASIC, {}))
    data.fork(11, 7, time=2000, cpu=1)
    data.comm(11, "child", exec=True, time=3000, cpu=2)
    data.switch(True, preempt=True, pid=11, time=4000, cpu=2)
    options = ["-F", "comm,tid,misc,cpu,event", "--show-task-events", "--show-switch-events", "-C", "1-2"]
    assert script(data, *options).splitlines() == [
        "            prog      11 [001]       PERF_RECORD_FORK(11:11):(7:7)",
        "           child      11 [002] E     PERF_RECORD_COMM exec: child:11/11",
        "           child      11 [002] Sp    PERF_RECORD_SWITCH OUT preempt",
    ]


def test_per_event_dump(script, data):
    data.events[2].name = "cpu/off/"
    summary = script(data, "-F", "period", "--per-event-dump", like_perf=False).splitlines()
    assert summary[0] == f"[ perf script: Wrote 0.000 MB {script.path}.cycles.dump (3 samples) ]"
    written = {path.name: path.read_text().split() for path in script.path.parent.glob("*.dump")}
    assert written == {
        "perf.data.cycles.dump": ["0", "2", "4"],
        "perf.data.on.dump": ["1"],
        "perf.data.cpu_off_.dump": ["3"],
    }
