"""Records come out in the order that perf gives them."""

import random

import pytest
from support import perfdata as pd


def recording(script, **attr):
    """SCRIPT has a time for each sample and None for the end of a round. Periods number the samples."""
    data = pd.Recording()
    data.event(**attr)
    times = iter(range(1, len(script) + 1))
    for time in script:
        if time is None:
            data.round()
        else:
            data.sample(time=time, period=next(times))
    return data


def order(program, path):
    return list(map(int, program("script", "-i", path, "-F", "period").split()))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([30, 10, 20], [2, 3, 1]),
        ([10, 20, 10, 20], [1, 3, 2, 4]),  # equal times keep their order
        ([10, 30, None, 20, 40, None, 35], [1, 3, 2, 5, 4]),  # a round may overlap the one before
        ([10, 30, None, 40, None, 20], [1, 2, 4, 3]),  # but not the one before that
        ([20, 0, 10, 2**64 - 1], [2, 4, 3, 1]),  # without a time there is no waiting
    ],
)
def test_rounds(retread, tmp_path, script, expected):
    assert order(retread, recording(script).write(tmp_path / "data")) == expected


def test_a_file_whose_other_records_have_no_time_is_not_sorted(retread, tmp_path):
    assert order(retread, recording([30, 10, 20], sample_id_all=0).write(tmp_path / "data")) == [1, 2, 3]


def test_late_records_are_reported(retread, tmp_path):
    done = retread.run("script", "-i", recording([10, 30, None, 40, None, 20]).write(tmp_path / "data"))
    assert "1 records are out of order" in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_random_rounds_agree_with_perf(reference, tmp_path, seed):
    generator = random.Random(seed)
    script, now = [], 1000
    for _ in range(3000):
        now += generator.choice([0, 1, 1, 2, 5, -7])
        script.append(None if generator.random() < 0.3 / 3**seed + 0.001 else now + 20000)
        script += [None] * generator.choice([0] * 200 + [3])
    form = [{}, {"pipe": True}, {"compress": 81}][seed // 2]
    path = recording(script).write(tmp_path / "data", **form)
    assert len(order(reference, path)) == len(script) - script.count(None)
