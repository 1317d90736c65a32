"""The output does not depend on the number of threads."""

import random

import pytest

FORMS = [(), ("--cpus=1",), ("--cycles",), ("--no-time",), ("--per-thread", "--no-return-compression")]
VIEWS = ["--insn-trace", "--itrace=bep", "--call-ret-trace", "--itrace=i100ige", "--itrace=i129ige"]
VIEWS += [
    "--itrace=b -F +callindent,+ipc",
    "--itrace=i1usl4e -F +ipc,+brstack",
    "--call-trace --format jsonl",
]


def assert_same_for_any_threads(retread, path, view):
    alone = retread.run("script", "-j1", "-i", path, *view.split())
    for jobs in (2, 7):
        together = retread.run("script", f"-j{jobs}", "-i", path, *view.split())
        assert (together.returncode, together.stderr) == (alone.returncode, alone.stderr)
        assert together.stdout.splitlines() == alone.stdout.splitlines()
    return alone.stdout


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("form", FORMS, ids=" ".join)
def test_a_sound_trace(retread, trace, form, view):
    text = assert_same_for_any_threads(retread, trace(*form), view)
    assert "count_bits" in text and "trace error" not in text


@pytest.mark.parametrize("view", ["--itrace=be", "--itrace=i131icre -F +ipc,+callindent"])
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_trace(retread, trace, tmp_path, seed, view):
    data, chance = bytearray(trace("--cpus=1").read_bytes()), random.Random(seed)
    sync = b"\x02\x82" * 8
    syncs = [offset for offset in range(len(data)) if data.startswith(sync, offset)]
    # Only where the next sync point follows closely is there no record in between.
    periods = [(start, end) for start, end in zip(syncs, syncs[1:], strict=False) if end - start < 160]
    for start, end in chance.sample(periods, min(20 * 3**seed, len(periods))):
        data[chance.randrange(start, end)] = chance.randrange(256)
    (tmp_path / "damaged.data").write_bytes(data)
    text = assert_same_for_any_threads(retread, tmp_path / "damaged.data", view)
    assert "instruction trace error" in text
