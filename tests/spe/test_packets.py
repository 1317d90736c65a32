"""The listing of SPE packets, and trace that is damaged."""

import random

import pytest
from support import spe
from support.arm_programs import MAIN, PID, lines
from support.spe import LOAD, random_records, record


def listing(text):
    return text[text.index(". ... ARM SPE data") :].partition("\n\n")[0]


def every_packet():
    yield from (bytes([0x48 | kind, subclass]) for kind in range(4) for subclass in range(256))
    yield from (spe.sized(header, 1 << bit) for header in (0x42, 0x43) for bit in range(64))
    for index in range(32):
        yield spe.counter(index, 0x8000 + index)
        yield from (spe.address(index, top << 56 | 0xF234567890ABCD) for top in (0, 0x2B, 0xC5, 0xFF))
    yield from (bytes([0x64 | index, 1, 2, 3, 0x84]) for index in range(4))
    yield from (bytes(size) + spe.END for size in (1, 16, 17, 40))
    yield b"\x71" + bytes(range(0xF0, 0xF8))


def test_every_packet_is_listed_as_by_perf(reference, recording, path):
    recording().add(*every_packet()).write(path)
    text = reference("script", "-i", path, "-D")
    assert (
        "  PMU Type           9\n" in text and "SVE-OTHER EVLEN 128 FP" in text and "Bad packet" not in text
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_bytes_are_listed_as_by_perf(reference, recording, path, seed):
    """perf pads to a multiple of an address in its own memory, which agrees only up to eight."""
    trace = random.Random(seed).randbytes(20_000).replace(b"\x23\x00", b"\x22\x00")
    recording().add(trace, b"\x20\x00\x21\x00\x22\x00", bytes(9), b"\xb0\x01\x02").write(path)
    assert "Bad packet!" in reference("script", "-i", path, "-D", view=listing)


def test_the_newer_header_is_listed(retread, recording, path):
    shown = lines(retread, recording(version=2).add(record(MAIN)).write(path), "-D")
    assert {"PMU Type 9", "CPU 1 MIDR 0x413fd0c1"} <= set(shown)


def test_packets_of_later_versions_change_no_sample(reference, recording, path):
    plain = record(MAIN, LOAD, ticks=1, tid=PID, data=0x5000, latency=9)
    extra = spe.address(4, 0x1234) + spe.address(9, 0x5678) + spe.counter(4, 77) + spe.counter(8, 88)
    recording().add(plain[:-9] + extra + plain[-9:]).write(path)
    assert lines(reference, path, "--itrace=M", "-F", "addr,weight,ip") == ["5000 9 401000"]


def test_a_record_that_is_cut_anywhere_costs_only_itself(retread, recording, path):
    """A buffer that fills up can end within a record, and the next goes on just after it."""
    data, expected = recording(), []
    cut = record(MAIN, LOAD, ticks=7, tid=PID, data=0x5000, physical=0x9000, source=8)
    # What is cut within the last packet cannot be told from a record with a wrong timestamp.
    sizes = range(1, len(cut) - 8)
    for size in sizes:
        data.add(cut[:size], record(MAIN + 4 * size, LOAD, ticks=size, tid=PID, data=size), cut[:size])
        expected.append(f"{size:x} {MAIN + 4 * size:x}")
    assert lines(retread, data.write(path), "--itrace=i1i", "-F", "addr,ip") == expected
    assert f"{2 * len(sizes)} gaps (Bad packet)" in retread.run("script", "-i", path).stderr


def test_damage_is_reported_where_it_lies(retread, recording, path):
    first, second, third = (record(MAIN + 4 * n, ticks=25 * n + 25, tid=PID) for n in range(3))
    recording().add(first, second[:14] + b"\xff" + second[15:], third, cpu=1).write(path)
    assert lines(retread, path, "--itrace=i1ie", "-F", "ip") == ["401000", "401008"]
    (error,) = lines(retread, path, "--itrace=e")
    assert "time 1.000001000 cpu 1 pid 70 tid 70" in error and error.endswith("Bad packet")
    assert "- 1 gap: Bad packet: an SPE record is damaged" in retread("check", "-i", path)


def test_lost_data_is_reported_and_prints_no_line(reference, retread, recording, path):
    data = recording().add(*random_records(1, 5))
    data.aux(0, 64, spe.TRUNCATED | spe.PARTIAL | spe.COLLISION, pid=PID, time=spe.time_of(500))
    assert reference("script", "-i", data.write(path))
    warnings = retread.run("script", "-i", path).stderr
    assert all(words in warnings for words in ("1 gap (Lost trace data)", "partial", "collisions"))
    assert "Lost trace data" in retread("script", "-i", path, "--itrace=e")


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "its Arm SPE header is damaged"),
        ([spe.PMU], "its Arm SPE header is damaged"),
        ([77, 1], "has an Arm SPE header but no arm_spe event"),
        ([3, 4, spe.PMU, 0], "its Arm SPE header has version 3"),
        ([2, 3, spe.PMU, 0], "its Arm SPE header is damaged"),
        ([2, 4, spe.PMU, 2**63], "its Arm SPE header is damaged"),
        ([2, 4, spe.PMU, 1, 0x1010101010101010, 0, 2**61], "its Arm SPE header is damaged"),
    ],
)
def test_bad_headers(retread, recording, path, words, message):
    data = recording()
    data.records.clear()
    data.auxtrace_info(4, words)
    done = retread.run("script", "-i", data.add(record(MAIN)).write(path))
    assert done.returncode == 1 and str(path) in done.stderr and message in done.stderr
