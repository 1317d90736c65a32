"""Reads a timeline back with a small protobuf decoder."""

from dataclasses import dataclass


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
        retread("script", "-i", path, "--format", "perfetto", *options, stdout=file)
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
