"""Damaged trace costs only the stretch to the next synchronisation point, whoever follows the code."""

import random

import pytest
from support.arm_programs import LOOP_PATH, MAIN, PID, WORK, loop, offsets, recording_of
from support.etm import CONTEXT_IDS, IRQ, RAW, RETURN_STACK, Etm4

MARK = bytes(Etm4().start(MAIN + 0x18, tid=PID).atoms("E"))  # nothing else here runs the two nops
MARK_PATH = [0x18, 0x1C, 0x20, 0x24, 0x28]


def write(path, program, trace, **options):
    data = recording_of(program, **options)
    data.trace(bytes(trace), pid=PID, flags=RAW)
    return data.write(path)


def marks(shown):
    return sum(shown[at : at + len(MARK_PATH)] == MARK_PATH for at in range(len(shown)))


@pytest.mark.parametrize("protocol", ["ETM4", "ETE"])
@pytest.mark.parametrize("config", [CONTEXT_IDS, CONTEXT_IDS | RETURN_STACK])
def test_decoding_resumes_within_a_piece(retread, program, path, protocol, config):
    choose, trace = random.Random(1), b""
    for _ in range(500):
        damaged = bytearray(bytes(loop(tid=PID)))
        damaged[choose.randrange(len(damaged))] = choose.randrange(256)
        # The events that follow keep a packet that has grown from swallowing the next synchronisation.
        trace += damaged + b"\x71" * 24 + MARK
    assert marks(offsets(retread, write(path, program, trace, protocol=protocol, config=config))) >= 500


def test_speculation(retread, program, path):
    trace = Etm4().start(MAIN, tid=PID).atoms("EE").to(MAIN + 8).atoms("N").mispredict().commit(3)
    trace.atoms("EE").to(MAIN + 8).atoms("EE").cancel(1).mispredict().commit(3)
    assert offsets(retread, write(path, program, trace, speculation=8)) == LOOP_PATH[:-1]


def test_random_speculation(retread, program, path):
    """OpenCSD before 1.4.1 reads freed memory if an address stands where a mispredicted atom should."""
    choose, trace = random.Random(1), Etm4()
    moves = [
        lambda: trace.atoms(choose.choice(["E", "N", "EE", "ENE"])),
        lambda: trace.to(WORK),
        lambda: trace.exception(IRQ, WORK),
        lambda: trace.source(WORK + 8),
        lambda: trace.commit(choose.randint(1, 3)),
        lambda: trace.cancel(choose.randint(1, 3)),
        lambda: trace.packet(choose.randrange(0x30, 0x40)),  # atoms, cancels and a misprediction in one
        lambda: trace.packet(0x01, 0x04, choose.randrange(4)),  # Trace Info with a depth of speculation
        lambda: trace.packet(0x0A),  # a transaction starts
        trace.overflow,
        trace.sync,
    ]
    for move in choose.choices(moves, [9, 9, 1, 3, 2, 2, 4, 1, 1, 1, 3], k=30_000):
        move()
    write(path, program, bytes(trace.overflow()) + MARK + b"\x2d\x01", protocol="ETE", speculation=4)
    done = retread.run("script", "-i", path, "--itrace=i1i", "-F", "ip", env={"MALLOC_PERTURB_": "165"})
    assert done.returncode == 0 and "Bad packet" in done.stderr
    assert [int(word, 16) - MAIN for word in done.stdout.split()][-5:] == MARK_PATH
