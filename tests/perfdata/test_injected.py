"""What perf inject writes."""

import pytest
from support import perfdata as pd
from support.machine import needs_perf_events
from support.recordings import BASIC
from support.toolchain import run_tool

GUEST_KERNEL, GUEST_USER = 4, 5
MODULE = 0xFFFFFFFFC0000000


def files(retread, tmp_path, guest=False, time=1):
    data = pd.Recording()
    data.event("cycles", BASIC)
    data.record("ID_INDEX", data.words([1, 100, 0, 0, 7] + [99, 0] * guest))
    data.mmap(7, 0x400000, 0x1000, "/opt/app", misc=GUEST_USER, time=time)
    data.mmap(7, MODULE, 0x1000, "/lib/modules/disk.ko", misc=GUEST_KERNEL, time=time)
    data.sample(pid=7, time=2, ip=0x400010)
    data.sample(pid=7, time=3, ip=MODULE + 0x10, misc=pd.KERNEL)
    return retread("script", "-i", data.write(tmp_path / "data"), "-F", "ip,dso").split()[1::2]


def test_mappings_that_are_wrongly_marked_as_a_guests_are_used(retread, tmp_path):
    assert files(retread, tmp_path) == ["(/opt/app)", "([disk])"]


@pytest.mark.parametrize("sign", [{"guest": True}, {"time": 0}])
def test_those_of_real_guests_are_not(retread, tmp_path, sign):
    assert files(retread, tmp_path, **sign) == ["([unknown])"] * 2


def test_a_recording_with_its_mappings_rewritten_keeps_its_names(retread, perf, tmp_path):
    needs_perf_events(perf)
    program, before, after = (tmp_path / name for name in ("work", "before", "after"))
    source = "#include <unistd.h>\nint main(void) { for (int i = 0; i < 500000; i++) getppid(); }"
    run_tool("gcc", "-O0", "-static", "-xc", "-", "-o", program, input=source)
    perf("record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-g", "-o", before, program)
    perf("inject", "-B", "-i", before, "-o", after)
    found = [retread("script", "-i", path, "-F", "ip,dso").count(f"({program})") for path in (before, after)]
    assert found[0] == found[1] > 0
