"""A model processor, which runs random programs at random and traces them with any choice of packets."""

import random

from support import pt
from support.pt_programs import KERNEL_TEXT, PID, USER_TEXT, assemble

PLAIN = ["nop", "add $1, %eax", "mov $5, %ecx", "lea 0x1234(%rax,%rbx), %rdx", "vzeroupper", "call .+5"]
KINDS = {"plain": 40, "jne": 14, "jmp": 3, "call": 8, "jump_far": 2, "call_far": 3, "ret": 12, "cross": 2,
         "xbegin": 1, "xend": 3, "ptwrite": 1, "mwait": 1, "toggle": 1}  # fmt: skip
SCHEDULER = """
perf_trace_sched_switch:
    tracepoint: ret
__perf_event_task_sched_out:
    sched_out: ret
__switch_to:
    switch_to: ret
"""
FUNCTION_SIZE, MTC_SHIFT, START = 10, 2, 1_000_000


def random_program(path, seed, kernel=False, switches=pt.NO_SWITCHES, size=200):
    """Sets `steps`: for each address its kind of instruction, the next address and any direct target."""
    rng, lines, listing = random.Random(seed), ["_text:" if kernel else "main:"], []
    recorder = "tracepoint" if switches == pt.TRACEPOINT else "sched_out"
    for index in range(size):
        kind = rng.choices(list(KINDS), list(KINDS.values()))[0] if index < size - FUNCTION_SIZE else "ret"
        # Direct jumps and calls go forward, so that every loop makes packets.
        ahead = index // FUNCTION_SIZE + 1
        target = f"i{rng.choice([n for n in range(size) if n % 50 != 12])}" if kind == "jne" else None
        if kind in ("jmp", "call"):
            target = f"i{min(rng.randrange(ahead, ahead + 4) * FUNCTION_SIZE, size - 1)}"
        if kernel and index % 50 in (11, 12):
            kind, target = "call", recorder if index % 50 == 11 else "switch_to"
        text = {"plain": rng.choice(PLAIN), "jump_far": "jmp *%rax", "call_far": "call *(%rbx)",
                "cross": rng.choice(["sysretq", "iretq"]) if kernel else "syscall", "xbegin": "xbegin i0",
                "ptwrite": "ptwrite %rax", "toggle": "popf"}.get(kind, kind)  # fmt: skip
        if index and index % FUNCTION_SIZE == 0:
            lines.append(f"{'k' if kernel else 'f'}{index // FUNCTION_SIZE}:")
        lines.append(f"    i{index}: {text} {target or ''}")
        listing.append((kind, target))
    source = "\n".join([*lines, f"    i{size}:", SCHEDULER if kernel else ""])
    program = assemble(path, source, KERNEL_TEXT if kernel else USER_TEXT)
    at = program.labels
    program.steps = {
        at[f"i{index}"]: (kind, at[f"i{index + 1}"], at.get(target))
        for index, (kind, target) in enumerate(listing)
    }
    program.entries = list(program.steps)[::FUNCTION_SIZE]
    if kernel:
        program.steps |= {at[name]: ("ret", None, None) for name in (recorder, "switch_to")}
        at["recorder"] = at[recorder]
    return program


class Processor:
    """`path` is what ran. EXTRAS names the rarer things that happen: tsx, events, overflows and pebs."""

    def __init__(self, seed, data, user, kernel=None, cpu=0, switches=pt.NO_SWITCHES, extras=()):
        self.rng, self.data, self.user, self.kernel = random.Random(seed), data, user, kernel
        self.cpu, self.switches, self.extras = cpu, switches, extras
        self.config = data.events[0]["config"]
        self.steps = user.steps | (kernel.steps if kernel else {})
        self.trace, self.path, self.syncs = pt.Packets(), [], []
        self.outcomes, self.deferred = "", []
        self.stack, self.matchable = [], 0
        self.now, self.cycles, self.ratio = START + self.rng.randrange(500), 0, 10
        self.mtc = self.now // pt.CRYSTAL >> MTC_SHIFT
        self.tid, self.other_tid = 7 + 2 * cpu, 8 + 2 * cpu
        self.ip, self.in_transaction, self.interruptible, self.switching = None, False, False, False

    def chance(self, one_in):
        return self.rng.randrange(one_in) == 0

    def flush(self):
        """Sends what has been held back, and returns the trace."""
        self.trace.tnt(self.outcomes, long=len(self.outcomes) > 6 or self.chance(8))
        for target in self.deferred:
            self.send(self.trace.tip, target)
        self.outcomes, self.deferred = "", []
        return self.trace.raw(bytes(self.rng.randrange(4) if self.chance(10) else 0))

    def stamp(self):
        """The same, before a packet that a cycle count can precede."""
        self.flush()
        if self.config & pt.CYC and self.cycles >= (20 if self.config // pt.CYC_THRESHOLD & 15 else 1):
            self.trace.cyc(self.cycles)
            self.cycles = 0
        return self.trace

    def send(self, packet, ip):
        packet(ip, self.rng.choice(self.trace.forms(ip)) if self.chance(3) else None)

    def spend(self, cycles):
        self.cycles += cycles
        self.now += cycles * pt.BASE_RATIO // self.ratio
        while self.mtc < self.now // pt.CRYSTAL >> MTC_SHIFT:
            self.mtc += 1
            if self.config & pt.MTC:
                self.stamp().mtc(self.mtc)

    def tell_time(self):
        if self.config & pt.TSC:
            self.trace.time(self.now)

    def sync(self):
        self.syncs.append(len(self.flush().data))
        self.trace.psb()
        self.stamp()
        self.tell_time()
        self.trace.cbr(self.ratio).pip(0x5000).mode(64, self.interruptible).tsx(self.in_transaction)
        if self.ip:
            self.send(self.trace.fup, self.ip)
        self.trace.psbend()
        self.matchable = 0

    def outcome(self, taken):
        if not self.outcomes and self.chance(2):
            self.stamp()
        self.outcomes += "T" if taken else "N"
        if len(self.outcomes) == 47 or self.chance(5):
            self.flush()

    def go(self, target, may_defer=True):
        if may_defer and self.outcomes and self.chance(3):
            self.deferred.append(target)
        else:
            self.send(self.stamp().tip, target)
        self.ip = target

    def call(self, following):
        self.stack.append(following)
        self.matchable = min(self.matchable + 1, 64)

    def entry(self, kernel):
        return self.rng.choice((self.kernel if kernel else self.user).entries)

    def switch_out(self):
        who = {"pid": PID, "tid": self.tid, "cpu": self.cpu, "time": self.now}
        if self.switches == pt.TRACEPOINT:
            self.data.sched_switch(self.other_tid, **who)
        elif self.switches:
            self.data.switch(True, (PID, self.other_tid) if self.switches == pt.CPU_WIDE else None, **who)
        self.tid, self.other_tid, self.switching = self.other_tid, self.tid, True

    def switch_in(self):
        self.switching = False
        if self.switches > pt.TRACEPOINT:
            other = (PID, self.other_tid) if self.switches == pt.CPU_WIDE else None
            self.data.switch(False, other, pid=PID, tid=self.tid, cpu=self.cpu, time=self.now)

    def enter_kernel(self, resume):
        if self.kernel:
            self.ip = self.entry(True)
            self.send(self.stamp().tip, self.ip)
            return
        self.stamp().end()
        self.ip = None
        self.spend(self.rng.randrange(10, 200))
        if self.chance(2):
            self.switch_out()
            self.spend(50)
            self.switch_in()
            self.spend(50)
            self.stamp()
            self.tell_time()
        if self.chance(6):
            self.sync()
        self.send(self.stamp().begin, resume)
        self.ip = resume

    def interrupt(self):
        if self.config & pt.EVENTS:
            self.flush().evd(0, 0x7000).cfe(1, 14)
        self.send(self.stamp().fup, self.ip)
        self.enter_kernel(self.ip)

    def disturb(self):
        """Whatever can happen between two instructions."""
        if self.chance(150):
            self.sync()
        if self.switching or (self.kernel and self.ip == self.kernel.recorder):
            return
        if self.chance(400):
            self.ratio = self.rng.choice([8, 10, 20])
            self.stamp().cbr(self.ratio)
        if "pebs" in self.extras and self.chance(100):
            groups = {4: {0: self.ip, 1: 1, 2: self.now}, 5: {0: 0x7000, 2: 40}}
            self.stamp().pebs(groups, at=None if self.chance(2) else self.ip)
        if self.in_transaction and self.chance(20):
            self.in_transaction = False
            self.stamp().tsx(abort=True).fup(self.ip)
            self.ip = self.entry(self.ip >= KERNEL_TEXT)
            self.trace.tip(self.ip)
        elif not self.in_transaction and self.chance(120):
            self.interrupt()

    def overflow(self):
        """Just after a branch that has made a packet."""
        self.flush().overflow()
        self.ip, self.matchable, self.in_transaction = self.entry(False), 0, False
        self.spend(100)
        self.stamp().fup(self.ip)

    def return_(self):
        target = self.stack.pop() if self.stack else None
        matches, self.matchable = self.matchable > 0, max(self.matchable - 1, 0)
        in_kernel = self.ip >= KERNEL_TEXT
        if target is None or (target >= KERNEL_TEXT) != in_kernel or (self.chance(20) and not self.switching):
            target, matches = self.entry(in_kernel), False
        if matches and not self.config & pt.NO_RETURN_COMPRESSION:
            self.outcome(True)
            self.ip = target
        else:
            self.go(target, may_defer=False)

    def event(self, kind):
        """An instruction that is no branch, but may make packets."""
        if "tsx" in self.extras and kind == ("xend" if self.in_transaction else "xbegin"):
            self.in_transaction = not self.in_transaction
            self.stamp().tsx(self.in_transaction).fup(self.ip)
        elif "events" in self.extras and kind == "ptwrite":
            self.stamp().ptwrite(self.rng.getrandbits(32), at=None if self.chance(2) else self.ip)
        elif self.config & pt.POWER and kind == "mwait":
            self.stamp().mwait(0x20, 1).pwre(2, 1).exstop(self.ip)
            self.spend(100)
            self.stamp().pwrx(2, 2, 1)
        elif self.config & pt.EVENTS and kind == "toggle":
            self.interruptible = not self.interruptible
            self.stamp().mode(64, self.interruptible).fup(self.ip)

    def step(self):
        kind, following, target = self.steps[self.ip]
        in_kernel = self.ip >= KERNEL_TEXT
        self.path.append(self.ip)
        self.spend(self.rng.randrange(1, 4))
        if self.kernel and self.ip == self.kernel.recorder:
            self.switch_out()
        elif self.kernel and self.ip == self.kernel.switch_to:
            self.spend(100)
            self.switch_in()
            self.spend(100)  # perf gives up on a CPU that switches twice between two time stamps
        if kind in ("call", "call_far") and target != following:
            self.call(following)
        if kind == "jne":
            taken = self.chance(2)
            self.outcome(taken)
            self.ip = target if taken else following
            if "overflows" in self.extras and self.chance(40):
                self.overflow()
        elif kind in ("jmp", "call"):
            self.ip = target
        elif kind in ("jump_far", "call_far"):
            self.go(self.entry(in_kernel))
        elif kind == "ret":
            self.return_()
        elif kind == "cross" and in_kernel:
            self.go(self.entry(False))
        elif kind == "cross":
            self.enter_kernel(following)
        else:
            self.event(kind)
            self.ip = following

    def run(self, count):
        """Runs COUNT instructions, and returns the trace."""
        if self.switches:
            self.data.itrace_start(PID, self.tid, cpu=self.cpu, time=self.now - 1)
        self.sync()
        self.ip = self.entry(False)
        self.stamp().begin(self.ip)
        for _ in range(count):
            self.disturb()
            self.step()
        return self.stamp().fup(self.ip).end()
