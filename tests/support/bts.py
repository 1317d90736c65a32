"""Recordings of Intel BTS, as AUX data and as branch samples, for the program of support.pt_script."""

import struct

from support import perfdata as pd
from support.pt_programs import PID

PMU = 6


def one_round(prog):
    main, work, leaf = prog.main, prog.work, prog.leaf
    return [
        (main + 1, work),
        (work + 1, leaf),
        (leaf + 3, work + 6),
        (work + 6, main + 6),
        (main + 8, main + 1),
    ]


def described(data, prog):
    data.comm(PID, "prog")
    data.comm(PID, "worker", tid=8)
    prog.map_into(data)
    return data


class BtsRecording(pd.Recording):
    def __init__(self, prog, snapshots=False):
        super().__init__()
        fields = pd.IDENTIFIER | pd.IP | pd.TID | pd.TIME
        self.event("intel_bts//", fields, type=PMU)
        self.event("dummy", fields, type=pd.SOFTWARE, config=9)
        self.pmus(intel_bts=PMU)
        self.auxtrace_info(2, [PMU, 0, 1, 0, 1, snapshots])
        described(self, prog)

    def add(self, branches, tid=PID, time=1000, blank=True):
        """perf ignores the last record of a buffer, so a BLANK one is put there."""
        records = (struct.pack("<QQQ", *branch, 16) for branch in [*branches, *[(0, 0)] * blank])
        self.auxtrace(b"".join(records), reference=time, index=tid - PID, tid=tid)
        return self


def sampled_branches(prog, branches):
    """What perf record -e branches:u -c 1 -d gives."""
    data = pd.Recording()
    data.event("branches:u", pd.IP | pd.TID | pd.TIME | pd.ADDR, config=4, exclude_kernel=1)
    described(data, prog)
    for time, (source, target) in enumerate(branches, 1000):
        data.sample(pid=PID, time=time, ip=source, addr=target)
    return data
