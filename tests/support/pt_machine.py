"""A model of a whole Linux machine under `perf record -e intel_pt//`.

Its processors run short processes at random addresses, which fork, exec, sleep, move and exit; the idle
task; and timer interrupts. The kernel writes its records, and starts and stops the trace, in the order of
Linux 6.12.
"""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

from support import pt
from support.pt_linux import STATIC_KEY, build
from support.pt_programs import KERNEL_TEXT
from support.pt_unit import TraceUnit

START, FIRST_PID = 1_000_000, 100
RATIOS = 8, 10, 16, 20
# In ticks. Code changes at multiples of the first, and is left alone for a while around each.
POKE_PERIOD, POKE_MARGIN = 20_000, 1500


class Executed(NamedTuple):
    tid: int
    address: int
    callers: tuple  # innermost first
    ends_switch: bool  # it lies between __switch_to and the return from finish_task_switch


@dataclass
class Thread:
    tid: int
    ip: int
    stack: list = field(default_factory=list)  # return addresses, innermost last
    is_new: bool = False  # it has not yet returned from its first switch, which no call led to
    entry: int = None  # of a program that has been loaded, and begins when the kernel is left
    bias: int = 0  # of its program
    watched: bool = True  # it belongs to the workload
    calls_left: int = None  # system calls until it exits; None if it never does
    must_exec: bool = False
    wakes_at: float = 0
    far_target: int = None  # of the retpoline that it is in


@dataclass
class Cpu:
    number: int
    unit: TraceUnit
    idle: Thread
    thread: Thread
    previous: Thread = None
    next: Thread = None
    must_switch: bool = False
    next_timer: float = 0
    lost: int = 0  # instructions until the overflow ends
    announced: set = field(default_factory=set)  # the threads that have had an ITRACE_START record
    path: list = field(default_factory=list)


class Machine:
    """After run(), each of `cpus` has in `path` every instruction that its trace shows."""

    mtc_shift, timer_period, steps_at_one_frequency = 3, 3000, 2000
    # In cycles. A record takes longer to write than an MTC period lasts, as it does in the kernel.
    record_cost = 400
    more_kernel_code = ""

    def __init__(self, directory, seed, kernel=True, all_cpus=False, switches=pt.CPU_WIDE, cycles=False,
                 overflows=False, pokes=False, cpus=3, psb_period=4096):  # fmt: skip
        self.choose = random.Random(seed)
        self.traces_kernel, self.all_cpus, self.switches = kernel, all_cpus, switches
        self.overflows, self.pokes = overflows, pokes
        self.program = build(directory / "program", seed, False)
        self.kernel = build(directory / "vmlinux", seed + 1, True, self.more_kernel_code)
        config = pt.USUAL | self.mtc_shift * pt.MTC_PERIOD | cycles * pt.CYC
        self.data = pt.PtRecording(config, switches, kernel=kernel, cpus=cpus)
        self.kernel.map_into(self.data)
        self.data.comm(0, "swapper")
        self.waiting, self.last_tid, self.cpus = [], FIRST_PID - 1, []
        for number in range(cpus):
            idle = Thread(0, self.kernel.do_idle, watched=False)
            self.cpus.append(Cpu(number, TraceUnit(config, START + 17 * number, psb_period), idle, idle))
        self.start_workload()

    def start_workload(self):
        for watched in (True, True, False):
            self.load_program(self.new_thread([], watched=watched))

    def chance(self, one_in):
        return self.choose.randrange(one_in) == 0

    def is_traced(self, thread):
        return self.all_cpus or thread.watched

    def traced(self, address):
        return address if self.traces_kernel or address < KERNEL_TEXT else None

    # Records

    def identity(self, cpu):
        """For a record that is written now."""
        cpu.unit.spend(self.record_cost // 2)
        time = int(cpu.unit.now)
        cpu.unit.spend(self.record_cost // 2)
        return {"cpu": cpu.number, "time": time, "event": self.data.events[1]}

    def new_thread(self, stack, **fields):
        self.last_tid += 1
        self.waiting.append(Thread(self.last_tid, None, stack, is_new=True, **fields))
        return self.waiting[-1]

    def load_program(self, thread, **identity):
        program, thread.bias = self.program, 0x55_0000_0000 + (self.choose.getrandbits(20) << 12)
        if self.is_traced(thread):
            self.data.comm(thread.tid, f"job{thread.tid}", exec=bool(identity), **identity)
            start, inode = program.start + thread.bias, program.path.stat().st_ino
            self.data.mmap(thread.tid, start, 0x10000, program.path, 0x1000, inode=inode, **identity)
        thread.entry = program.start + thread.bias

    def announce(self, cpu, thread):
        if thread.tid not in cpu.announced:
            cpu.announced.add(thread.tid)
            self.data.itrace_start(thread.tid, cpu=cpu.number, time=int(cpu.unit.now) - 1)

    # What the code's comments name

    def never(self, _cpu):
        return False

    def sometimes(self, _cpu):
        return self.chance(4)

    def pick_function(self, cpu):
        thread = cpu.thread
        in_kernel = thread.ip >= KERNEL_TEXT
        functions = self.kernel.functions if in_kernel else [f + thread.bias for f in self.program.functions]
        thread.far_target = self.choose.choice([f for f in functions if f > thread.ip])
        is_calm = POKE_MARGIN < cpu.unit.now % POKE_PERIOD < POKE_PERIOD - POKE_MARGIN
        if in_kernel and thread.ip < functions[0] and is_calm and self.chance(3):
            thread.far_target = self.kernel.keyed

    def far_target(self, cpu):
        return cpu.thread.far_target

    def static_key(self, cpu):
        return self.pokes and int(cpu.unit.now - START) // POKE_PERIOD % 2

    def system_call(self, cpu):
        thread = cpu.thread
        if thread.must_exec:
            thread.must_exec, thread.calls_left = False, self.choose.randrange(2, 12)
            self.load_program(thread, **self.identity(cpu))
        elif thread.calls_left == 0:
            if self.is_traced(thread):
                self.data.exit(thread.tid, **self.identity(cpu))
            thread.wakes_at, cpu.must_switch = None, True
        elif thread.calls_left is None and len(self.waiting) < len(self.cpus) and self.chance(6):
            child = self.new_thread(
                thread.stack[:-1], bias=thread.bias, watched=thread.watched, must_exec=True
            )
            if self.is_traced(thread):
                self.data.fork(child.tid, thread.tid, **self.identity(cpu))
            child.wakes_at = cpu.unit.now
        elif self.chance(4):
            thread.wakes_at, cpu.must_switch = cpu.unit.now + self.choose.randrange(8000), True
        if thread.calls_left:
            thread.calls_left -= 1

    def keeps_running(self, cpu):
        return not cpu.must_switch

    def interrupted_the_kernel(self, cpu):
        return cpu.thread.stack[-1] >= KERNEL_TEXT

    def finds_no_other_thread(self, cpu):
        thread, now, cpu.must_switch = cpu.thread, cpu.unit.now, False
        ready = [other for other in self.waiting if other.wakes_at <= now]
        if not ready and thread.wakes_at is not None and thread.wakes_at <= now:
            return True
        cpu.previous, cpu.next = thread, ready[0] if ready else cpu.idle
        if ready:
            self.waiting.remove(cpu.next)
        return False

    def write_switch(self, cpu):
        out = cpu.thread is cpu.previous
        other = (cpu.next if out else cpu.previous).tid
        identity = self.identity(cpu) | {"pid": cpu.thread.tid}
        if self.switches == pt.CPU_WIDE:
            self.data.switch(out, (other, other), **identity)
        elif self.is_traced(cpu.thread):
            self.data.switch(out, **identity)

    def need_not_stop(self, cpu):
        """Two threads whose events were inherited from one parent swap them, and the trace goes on."""
        return not cpu.unit.enabled or self.is_traced(cpu.next)

    def need_not_start(self, cpu):
        return cpu.unit.enabled or not self.is_traced(cpu.thread)

    def switch_stacks(self, cpu):
        cpu.thread = cpu.next

    def finish_switch(self, cpu):
        thread = cpu.previous
        if thread is not cpu.idle and thread.wakes_at is not None:
            thread.wakes_at = max(thread.wakes_at, cpu.unit.now + self.record_cost)
            self.waiting.append(thread)
        cpu.previous = None

    def stop_tracing(self, cpu):
        self.end_overflow(cpu, cpu.thread.ip)
        cpu.unit.disable(cpu.thread.ip)

    def start_tracing(self, cpu):
        self.announce(cpu, cpu.thread)
        cpu.unit.enable()

    def wait(self, cpu):
        if self.chance(2):
            cpu.unit.spend(self.choose.randrange(1500))
        else:
            cpu.unit.sleep(self.choose.randrange(3000))

    # The processor

    def end_overflow(self, cpu, ip):
        if cpu.unit.overflowing:
            cpu.unit.recover(self.traced(ip))

    def disturb(self, cpu):
        """Whatever can happen between two instructions."""
        thread, unit = cpu.thread, cpu.unit
        cpu.lost -= 1
        if cpu.lost == 0:
            self.end_overflow(cpu, thread.ip)
        unit.sync_if_due(thread.ip)
        if self.steps_at_one_frequency and self.chance(self.steps_at_one_frequency):
            unit.set_ratio(self.choose.choice(RATIOS))
        # The scheduler and the kernel's entries run with interrupts off.
        may_interrupt = thread.ip < KERNEL_TEXT or self.kernel.functions[0] <= thread.ip
        if unit.now >= cpu.next_timer and may_interrupt:
            cpu.next_timer, handler = (
                unit.now + self.timer_period,
                self.kernel.asm_sysvec_apic_timer_interrupt,
            )
            cpu.must_switch |= self.chance(2)
            unit.interrupt(thread.ip, self.traced(handler))
            thread.stack.append(thread.ip)
            thread.ip = handler

    def decode(self, thread):
        if thread.ip >= KERNEL_TEXT:
            return self.kernel.steps[thread.ip]
        mnemonic, following, target, method = self.program.steps[thread.ip - thread.bias]
        return mnemonic, following + thread.bias, target and target + thread.bias, method

    def leave_kernel(self, thread, mnemonic):
        if not thread.entry or mnemonic == "iretq":
            return thread.stack.pop()
        entry, thread.entry, thread.stack = thread.entry, None, []
        return entry

    def step(self, cpu):
        thread, unit = cpu.thread, cpu.unit
        mnemonic, following, target, method = self.decode(thread)
        ends_switch = cpu.previous is not None and cpu.previous is not thread
        executed = Executed(thread.tid, thread.ip, tuple(reversed(thread.stack)), ends_switch)
        unit.spend(1)
        answer = method and getattr(self, method)(cpu)
        if unit.tracing:
            cpu.path.append(executed)
        if mnemonic == "jne":
            unit.branch(answer)
            following = target if answer else following
            if self.overflows and unit.tracing and self.chance(400):
                unit.overflow()
                cpu.lost = self.choose.randrange(1, 200)
        elif mnemonic == "jmp":
            following = target
        elif mnemonic == "call":
            thread.stack.append(following)
            unit.call(following)
            following = target or thread.far_target
            if not target:
                unit.jump(following)
        elif mnemonic == "ret":
            popped, thread.is_new = (
                self.kernel.ret_from_fork_asm if thread.is_new else thread.stack.pop(),
                False,
            )
            following = answer or popped
            if unit.tracing:
                unit.return_(following)
        elif mnemonic == "syscall":
            thread.stack.append(following)
            following = self.kernel.entry_SYSCALL_64
            unit.jump(self.traced(following))
        elif mnemonic in ("sysretq", "iretq"):
            following = self.leave_kernel(thread, mnemonic)
            unit.jump(self.traced(following))
        elif method == "start_tracing":
            unit.jump(self.traced(following))
        elif method == "static_key" and answer:
            following += STATIC_KEY[1][1]
        cpu.thread.ip = following

    def trace(self, turns):
        """In each of TURNS, the CPU that is furthest behind takes a step."""
        for cpu in self.cpus if self.all_cpus else ():
            self.start_tracing(cpu)
            cpu.unit.jump(self.traced(cpu.thread.ip))
        for _ in turns:
            cpu = min(self.cpus, key=lambda cpu: cpu.unit.now)
            self.disturb(cpu)
            self.step(cpu)
        for cpu in self.cpus:
            self.stop_tracing(cpu)

    def run(self, count):
        """Runs COUNT instructions, and returns the recording."""
        self.trace(range(count))
        for cpu in self.cpus:
            self.data.add(cpu.unit.packets, cpu=cpu.number)
        end = int(max(cpu.unit.now for cpu in self.cpus))
        for number, time in enumerate(range(START + POKE_PERIOD, end, POKE_PERIOD) if self.pokes else ()):
            old, new = STATIC_KEY[number % 2], STATIC_KEY[1 - number % 2]
            self.data.text_poke(self.kernel.keyed, old, new, time=time, event=self.data.events[1])
        return self.data
