"""Text is rendered for one process, and others get it with their own addresses."""

import pytest
from support import pt
from support.pt_programs import assemble
from support.pt_script import SOURCE, outcomes_of
from support.toolchain import run_tool

# Some have more digits than others, in one the digits change within the code, and one is no whole page off.
STARTS = [0x7F12_3456_7000, 0x7F00_0000_1000, 0x55AB_CDEF_0000, 0x401000, 0x7FFF_FFF0_F000]
STARTS += [0xFFF_FFFF_FFF8, 0x5555_5555_5008, 0x9000_0000, 0x7F12_3456_7000, 0x7FAB_CDEF_A000]
VIEWS = [
    "--insn-trace -F +flags",
    "--insn-trace --format jsonl",
    "--itrace=i1i -F ip,dso,dsoff,srcline",
    "--itrace=b -F +flags,+addr",
    "--call-ret-trace",
    "--ranges",
    f"--insn-trace -S {STARTS[4] + 1:#x}",
    "--insn-trace -S work",
]


def write(path, program, processes):
    data = pt.PtRecording(config=pt.EXPLICIT | pt.BRANCHES)
    for pid, start in processes:
        data.comm(pid, "prog")
        data.mmap(pid, start, 0x1000, program.path, 0x1000, inode=program.path.stat().st_ino)
        data.add(pt.Packets().sync().begin(start).tnt(outcomes_of(2)).end(), tid=pid)
    return data.write(path)


@pytest.mark.parametrize("named", [True, False], ids=["symbols", "stripped"])
@pytest.mark.parametrize("view", VIEWS)
def test_each_process_gets_what_it_would_alone(retread, tmp_path, view, named):
    program, processes = assemble(tmp_path / "prog", SOURCE), list(enumerate(STARTS, 100))
    if not named:
        run_tool("strip", program.path)

    def lines(some):
        text = retread("script", "-j1", "-i", write(tmp_path / "perf.data", program, some), *view.split())
        return [line for line in text.splitlines() if '"header"' not in line]

    alone = [line for each in processes for line in lines([each])]
    assert (alone or (view.endswith("work") and not named)) and lines(processes) == alone
