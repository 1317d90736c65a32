"""Skips a test that needs more than this machine gives.

Each check asks the machine and never retread, so that a fault in retread cannot pass for a reason to skip.
"""

import ctypes
import functools
import platform
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.toolchain import needs

PTRACE_SEIZE = 0x4206
OLDEST_LLVM = 14
# Ends the reason for a skip that no package would mend.
BEYOND_SETUP = "which this machine does not give"


def machine_lacks(what):
    pytest.skip(f"needs {what}, {BEYOND_SETUP}")


def succeeds(*command):
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@functools.cache
def may_trace_a_child():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        return ctypes.CDLL(None).ptrace(PTRACE_SEIZE, child.pid, None, None) == 0


def needs_capture():
    """For `retread capture`."""
    if platform.machine() != "x86_64":
        machine_lacks("an x86-64 processor")
    if not may_trace_a_child():
        machine_lacks("permission to use ptrace")


def needs_fixed_addresses():
    needs("setarch")
    if not succeeds("setarch", "-R", "true"):
        machine_lacks("permission to turn address randomisation off")


def needs_namespaces():
    """For a mount and a PID namespace, in which a test may mount what it likes."""
    needs("unshare", "mount")
    if not succeeds("unshare", "-rmpf", "mount", "-t", "tmpfs", "none", "/tmp"):
        machine_lacks("permission to make namespaces")


def needs_llvm():
    """For the disassembly of every architecture but x86."""
    libraries = (
        path for place in ("lib", "lib64", "lib/*") for path in Path("/usr").glob(f"{place}/libLLVM*")
    )
    versions = (re.match(r"libLLVM(?:-|\.so\.)(\d+)", path.name) for path in libraries)
    if not any(found and int(found[1]) >= OLDEST_LLVM for found in versions):
        pytest.skip("needs LLVM's library")


@functools.cache
def may_record(perf, event):
    with tempfile.TemporaryDirectory() as place:
        return perf.run("record", "-N", "--no-bpf-event", "-e", event, "true", cwd=place).returncode == 0


def needs_perf_events(perf):
    if not may_record(perf, "cpu-clock:u"):
        machine_lacks("permission to use perf events")


def needs_tracepoints(perf):
    if not may_record(perf, "raw_syscalls:sys_enter,sched:sched_process_exit"):
        machine_lacks("permission to record tracepoints")


def wait_until_asleep(process):
    """Returns once all its threads have been waiting for a while, as for a pipe."""
    quiet = 0
    while quiet < 10:
        assert process.poll() is None, "it ended without waiting"
        tasks = Path(f"/proc/{process.pid}/task").glob("*/stat")
        is_asleep = all(task.read_text().rpartition(")")[2].split()[0] == "S" for task in tasks)
        quiet = quiet + 1 if is_asleep else 0
        time.sleep(0.005)
