"""One processor's trace unit, which makes its packets as Intel's cores do (Intel SDM volume 3, 33.4)."""

import math

from support import pt

REMEMBERED_CALLS, OUTCOMES_IN_A_PACKET = 64, 6


class TraceUnit:
    """`now` is the processor's time. The trace shows what runs while `tracing` is true."""

    def __init__(self, config, now, psb_period):
        self.config, self.now, self.psb_period = config, now, psb_period
        self.packets, self.outcomes, self.calls = pt.Packets(), "", []
        self.cycles, self.ratio, self.next_psb = 0, pt.BASE_RATIO, 0
        self.enabled = self.tracing = self.overflowing = False
        self.mtc_period = pt.CRYSTAL << config // pt.MTC_PERIOD % 16

    def flush(self):
        if self.outcomes:
            outcomes, self.outcomes = self.outcomes, ""
            self.stamp().tnt(outcomes)
        return self.packets

    def stamp(self):
        """The packets, ready for one that a cycle count precedes."""
        self.flush()
        if self.config & pt.CYC and self.cycles:
            self.packets.cyc(self.cycles)
            self.cycles = 0
        return self.packets

    @property
    def sends(self):
        return self.enabled and not self.overflowing

    # Time

    def spend(self, cycles):
        cycle = pt.BASE_RATIO / self.ratio
        while (left := self.mtc_period - self.now % self.mtc_period) <= cycles * cycle:
            spent = math.ceil(left / cycle)
            self.now, self.cycles, cycles = self.now + spent * cycle, self.cycles + spent, cycles - spent
            if self.sends and self.config & pt.MTC:
                self.stamp().mtc(int(self.now // self.mtc_period))
        self.now += cycles * cycle
        self.cycles += cycles

    def tell_time(self):
        self.stamp().time(int(self.now)).cbr(self.ratio)

    def sleep(self, ticks):
        """A deep sleep stops the crystal's count, so the whole time is sent afterwards."""
        self.now += ticks
        if self.sends:
            self.tell_time()

    def set_ratio(self, ratio):
        self.ratio = ratio
        if self.sends:
            self.stamp().cbr(ratio)

    # The unit's state

    def sync(self, ip=None):
        self.flush().psb()
        self.next_psb, self.calls = len(self.packets.data) + self.psb_period, []
        self.tell_time()
        self.packets.mode()
        (self.packets.fup(ip) if ip else self.packets).psbend()

    def sync_if_due(self, ip):
        if self.sends and len(self.packets.data) >= self.next_psb:
            self.sync(ip if self.tracing else None)

    def enable(self):
        self.enabled, self.cycles = True, 0
        self.sync()

    def disable(self, ip):
        self.interrupt(ip, None)
        self.flush()
        self.enabled = False

    def overflow(self):
        self.flush()
        self.overflowing, self.tracing, self.calls = True, False, []

    def recover(self, ip):
        """IP is None if what runs now is not traced."""
        self.overflowing, self.tracing, self.cycles = False, bool(ip), 0
        self.packets.overflow()
        self.tell_time()
        if ip:
            self.packets.fup(ip)

    # The flow. A target of None is code that is not traced.

    def branch(self, taken):
        if self.tracing:
            self.outcomes += "T" if taken else "N"
            if len(self.outcomes) == OUTCOMES_IN_A_PACKET:
                self.flush()

    def jump(self, target):
        if self.tracing:
            (self.stamp().tip if target else self.stamp().end)(target)
        elif target and self.sends:
            self.stamp().mode().begin(target)
        self.tracing = bool(target) and self.sends

    def call(self, following):
        if self.tracing:
            self.calls.append(following)
            del self.calls[:-REMEMBERED_CALLS]

    def return_(self, target):
        if self.tracing and self.calls and self.calls.pop() == target:
            self.branch(True)
        else:
            self.jump(target)

    def interrupt(self, ip, target):
        if self.tracing:
            self.stamp().fup(ip)
        self.jump(target)
