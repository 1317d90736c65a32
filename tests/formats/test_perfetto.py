"""Reads the timeline back with a small protobuf decoder."""

import os
import pty
from dataclasses import dataclass

import pytest

OUTLINE = ["_start", " outer", *["  leaf"] * 3, "  [not traced]", " tail", "  leaf", " [not traced]"]


def varint(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value
    return None


def fields(message):
    data = iter(message)
    while key := varint(data):
        value = varint(data)
        assert key & 7 in (0, 2)
        yield key >> 3, bytes(next(data) for _ in range(value)) if key & 7 else value


@dataclass
class Slice:
    name: str
    depth: int
    start: int
    end: int = None


def timeline(retread, path, *options):
    """Maps the (pid, tid, name) of each thread to its slices in order."""
    output = path.parent / "trace.pftrace"
    with output.open("w") as file:
        retread.run("script", "-i", path, "--format", "perfetto", *options, stdout=file)
    names, threads, slices, stacks, times = {}, {}, {}, {}, {}
    for _, packet in fields(output.read_bytes()):
        packet = dict(fields(packet))
        if 4 in (track := dict(fields(packet.get(60, b"")))):
            thread = dict(fields(track[4]))
            threads[track[1]] = (thread[1], thread[2], thread[5].decode())
        for _, entry in fields(packet.get(12, b"")):
            names[dict(fields(entry))[1]] = dict(fields(entry))[2].decode()
        if event := dict(fields(packet.get(11, b""))):
            track, time = event[11], packet[8]
            assert track in threads and time >= times.get(track, 0)
            times[track], stack = time, stacks.setdefault(track, [])
            if event[9] == 1:
                stack.append(Slice(names[event[10]], len(stack), time))
                slices.setdefault(track, []).append(stack[-1])
            else:
                stack.pop().end = time
    assert not any(stacks.values())
    return {threads[track]: found for track, found in slices.items()}


def outline(slices):
    return [" " * piece.depth + piece.name for piece in slices]


@pytest.mark.parametrize("options", [[], ["--no-time"]])
def test_calls_are_nested_slices(retread, trace, options):
    (((pid, tid, name), slices),) = timeline(retread, trace(*options)).items()
    assert (pid, name) == (tid, "calls")
    assert outline(slices) == OUTLINE
    assert all(piece.end > piece.start for piece in slices if piece.name == "leaf")


def test_without_times_an_instruction_is_a_nanosecond(retread, trace):
    (slices,) = timeline(retread, trace("--no-time")).values()
    assert [(piece.start, piece.end) for piece in slices[:3]] == [(0, 27), (1, 20), (3, 5)]


def test_each_process_has_a_track(retread, trace, program):
    tracks = timeline(retread, trace(command=["sh", "-c", f"{program}; exit"]))
    assert sorted(name for _, _, name in tracks) == ["calls", "sh"]
    assert outline(next(slices for (_, _, name), slices in tracks.items() if name == "calls"))[-9:] == OUTLINE


def test_filters(retread, trace):
    path = trace()
    assert timeline(retread, path, "--comms", "another") == {}
    (slices,) = timeline(retread, path, "--graph-function", "tail").values()
    assert outline(slices) == ["_start", " tail", "  leaf"]


def test_a_gap_is_marked(retread, trace, program):
    path = trace()
    program.unlink()
    (slices,) = timeline(retread, path).values()
    assert outline(slices) == ["[gap] Failed to get instruction"]


def test_it_is_not_written_to_a_terminal(retread, trace):
    path, (ours, theirs) = trace(), pty.openpty()
    done = retread.run("script", "-i", path, "--format", "perfetto", stdout=theirs)
    os.close(ours)
    os.close(theirs)
    assert done.returncode != 0
    assert "redirect it to a file" in done.stderr
