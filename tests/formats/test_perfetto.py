"""The timeline of calls."""

import os
import pty

import pytest
from support.perfetto import outline, timeline

OUTLINE = ["_start", " outer", *["  leaf"] * 3, "  [not traced]", " tail", "  leaf", " [not traced]"]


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
