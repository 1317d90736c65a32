"""How timing packets become the times of samples."""

import pytest
from support import pt
from support.pt_programs import recording_of


def times(script, prog, start, *readings, reference=1, **options):
    """The time, in nanoseconds, after each of READINGS: functions that add timing packets."""
    jump = prog.after + 1
    trace = pt.Packets().sync(tsc=start, ratio=10).begin(jump)
    for reading in readings:
        reading(trace).tip(jump)
    lines = script(recording_of(prog, **options).add(trace, reference=reference), "i0ns", fields="time")
    return [int(line.strip(":").replace(".", "")) for line in lines]


def test_tsc_is_converted_to_the_clock_of_the_records(script, prog):
    assert times(script, prog, 1000, lambda t: t, lambda t: t.tsc(3000), scale=(2, 3, 50)) == [800, 2300]


def test_tsc_gets_its_eighth_byte_from_the_buffer(script, prog):
    start = 3 * 2**56 - 100
    assert times(script, prog, start, lambda t: t, lambda t: t.tsc(50), reference=start + 500) == [
        *(start, start + 150)
    ]


def test_time_never_goes_back(script, prog):
    assert times(script, prog, 1000, lambda t: t.mtc(105), lambda t: t.time(1040)) == [1050, 1050]


def test_mtc_counts_from_tma_and_wraps(script, prog):
    readings = [lambda t, count=count: t.mtc(count) for count in (254, 255, 0, 7)]
    assert times(script, prog, 2533, *readings) == [2540, 2550, 2560, 2630]


@pytest.mark.parametrize("shift", [3, 9, 12])
def test_mtc_period(script, prog, shift):
    period, config = pt.CRYSTAL << shift, pt.USUAL | shift * pt.MTC_PERIOD
    assert times(
        script, prog, 1000 * period + 77, lambda t: t.mtc(1001), lambda t: t.mtc(1003), config=config
    ) == [*(1001 * period, 1003 * period)]


def test_crystal_ratio_need_not_be_whole(script, prog):
    assert times(script, prog, 1000, lambda t: t.mtc(101), lambda t: t.mtc(104), crystal=(25, 2)) == [
        1012,
        1050,
    ]


def test_mtc_without_tma_is_ignored(script, prog):
    assert times(script, prog, 1000, lambda t: t.tsc(1100).mtc(200)) == [1100]


def test_cycles_last_as_long_as_the_frequency_says(script, prog):
    readings = [lambda t: t.cyc(30), lambda t: t.cbr(20).cyc(30), lambda t: t.cbr(5).cyc(300)]
    assert times(script, prog, 1000, *readings, config=pt.USUAL | pt.CYC) == [1030, 1045, 1645]


def test_cycles_between_two_mtc_packets_share_their_time(script, prog):
    readings = [lambda t: t.cyc(9).mtc(101), lambda t: t.cyc(50), lambda t: t.cyc(150).mtc(111)]
    assert times(script, prog, 1000, *readings, config=pt.USUAL | pt.CYC) == [1010, 1035, 1110]


def test_range_of_time(script, prog):
    trace = pt.Packets().sync(tsc=1000).begin(prog.main)
    for ticks in range(2000, 9000, 1000):
        trace.tnt("TTT").sync(prog.again, tsc=ticks)
    lines = script(recording_of(prog).add(trace), "c", "--time", "0.000004,0.0000055", fields="time")
    assert lines == ["0.000004000:"] * 2 + ["0.000005000:"] * 2
