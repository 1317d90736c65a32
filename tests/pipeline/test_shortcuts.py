"""Copying cached text, and skipping what the filters hide, change nothing in the output."""

import pytest


@pytest.mark.parametrize(
    ("letters", "fields"),
    [
        ("i0ns", "+disasm"),
        ("i1i", "pid,tid,time,ip,sym,dso,dsoff,insn,insnlen"),
        ("i1i", "ip,srcline"),
        ("i0ns", "+flags,+ipc,+insn"),
        ("i1i", "time,ip,srcline,ipc"),
        ("b", "+flags"),
        ("b", "+flags,+addr,+ipc"),
        ("cr", "+callindent,+ipc"),
        ("b", "+callindent"),
        ("b", "tid,ip,addr,insn,srcline"),
        ("cr", "+callindent,+flags"),
        ("c", "comm,dso,callindent"),
    ],
)
@pytest.mark.parametrize("form", ["--ns", "--format=jsonl"])
def test_cached_text_equals_each_sample_printed_alone(retread, trace, letters, fields, form):
    def lines(*more):
        path = trace("--cycles") if "ipc" in fields else trace()
        return retread("script", "-i", path, form, f"--itrace={letters}", "-F", fields, *more)

    # A gate must see each sample, even one that is never closed.
    alone = lines("--switch-off", "dummy:u")
    assert ("ipc" in fields) == ("IPC: " in alone or '"cycles":' in alone)
    assert alone.count("\n") > 1000 and lines().splitlines() == alone.splitlines()


@pytest.fixture(scope="module")
def branches(retread, trace):
    def rows(*options):
        view = ["--itrace=b", "--ns", "-F", "tid,cpu,time,ip,addr"]
        return [line.split() for line in retread("script", "-i", trace(), *view, *options).splitlines()]

    return rows


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
@pytest.mark.parametrize("percentages", [[(0, 3)], [(40, 45)], [(97, 99)], [(10, 12), (60, 80)]], ids=str)
def test_time_ranges(branches, percentages, jobs):
    whole = branches()
    times = [row[2].rstrip(":") for row in whole]
    ranges = [[times[len(times) * percent // 100] for percent in each] for each in percentages]
    wanted = [row for row, time in zip(whole, times, strict=True) if any(a <= time <= b for a, b in ranges)]
    assert wanted and branches(jobs, "--time", " ".join(map(",".join, ranges))) == wanted


@pytest.mark.parametrize(("option", "column"), [("--tid", 0), ("--cpu", 1)])
def test_threads_and_cpus(branches, option, column):
    whole = branches()
    values = {row[column] for row in whole}
    assert len(values) > 1
    for value in values:
        assert branches(option, str(int(value.strip("[]")))) == [row for row in whole if row[column] == value]
