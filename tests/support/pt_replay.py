"""Replays the paths of real programs on the model of a whole machine, for traces of realistic shapes.

usage: python3 -m support.pt_replay RETREAD SHAPE INSTRUCTIONS OUTPUT DIRECTORY CAPTURE...

One round runs every capture. It is repeated, as new processes at new addresses, until the trace has
INSTRUCTIONS. The kernel is written to DIRECTORY. The counts are printed as JSON.
"""

import json
import random
import sys
from itertools import cycle, islice
from pathlib import Path

from support import pt
from support import pt_paths as paths
from support.pt_machine import FIRST_PID, START, Machine
from support.pt_programs import KERNEL_TEXT

USER_ONLY = {"kernel": False, "switches": pt.PER_TASK}
SHAPES = {
    "processes": USER_ONLY | {"processes": 40},
    "frequency": USER_ONLY,
    "cycles": USER_ONLY | {"cycles": True},
    "idle": {"kernel": False, "all_cpus": True, "sleeps": True},
    "kernel": {},
    "pokes": {"poke_count": 100},
}
BLOCKS_IN_A_STEP = 100
TICKS_FOR_A_BLOCK = 250  # on a machine that is mostly idle; a block takes about 4
# After so many ticks the crystal clock's bits in TMA and MTC packets repeat.
CLOCK_WRAP = pt.CRYSTAL << 16


class Tid(int):
    """It differs from round to round."""


class Address(int):
    """So does this."""


def can_move(address):
    return 1 << 32 <= address < KERNEL_TEXT


class Journal:
    """Stands in for a recording, and keeps the calls that add records."""

    def __init__(self, data):
        self.events, self.calls = data.events, []

    def __getattr__(self, name):
        return lambda *arguments, **options: self.calls.append((name, arguments, options))

    def add_to(self, data, ticks, tids, distance):
        def move(value):
            if isinstance(value, tuple):
                return tuple(map(move, value))
            return (
                value + {Tid: tids, Address: distance}[type(value)]
                if type(value) in (Tid, Address)
                else value
            )

        for name, arguments, options in self.calls:
            moved = {key: move(value) for key, value in options.items()}
            getattr(data, name)(*move(arguments), **moved | {"time": options["time"] + ticks})


class MovablePackets(pt.Packets):
    """Packets whose times and addresses can be changed afterwards. PADS is a random.Random, or None."""

    def __init__(self, pads):
        super().__init__()
        self.pads, self.times, self.addresses = pads, [], []

    def tsc(self, ticks):
        self.times.append(len(self.data) + 1)
        return super().tsc(ticks)

    def _address(self, header, ip, form):
        start = len(self.data)
        super()._address(header, ip, form)
        if ip and can_move(ip) and len(self.data) > start + 3:
            self.addresses.append(start + 1)
        return self

    def mtc(self, count):
        self.data += bytes((0x59, count % 256))
        if self.pads and self.pads.random() < 0.5:
            self.data += bytes(-len(self.data) % 8)
        return self

    def moved(self, ticks, distance):
        """DISTANCE is a multiple of 64 KB, and leaves the upper half of every address alone."""
        data = bytearray(self.data)
        for offsets, size, amount in ((self.times, 7, ticks), (self.addresses, 4, distance)):
            for at in offsets if amount else ():
                data[at : at + size] = pt.little(
                    int.from_bytes(data[at : at + size], "little") + amount, size
                )
        return data + bytes(-len(data) % 8)


class Tally:
    """Stands in for a CPU's path, and only counts."""

    count = 0

    def append(self, _executed):
        self.count += 1


class ReplayMachine(Machine):
    """If the kernel is traced, the first of PROGRAMS is not run: its functions do the kernel's work."""

    mtc_shift, timer_period, steps_at_one_frequency, record_cost = 6, 1_000_000, 500, 3200

    def __init__(self, directory, programs, processes=None, sleeps=False, poke_count=0, **options):
        self.sleeps, self.poke_count, self.kernel_work, self.living = sleeps, poke_count, None, 0
        if options.get("kernel", True):
            self.kernel_work, *programs = programs
            self.more_kernel_code, self.timer_period = paths.as_assembly(self.kernel_work), 20_000
        self.is_short, self.to_run = bool(processes), islice(cycle(programs), processes or len(programs))
        super().__init__(directory, 1, cpus=4, psb_period=16384, **options)
        for cpu in self.cpus:
            cpu.path, cpu.unit.packets = Tally(), MovablePackets(self.choose if sleeps else None)
        if self.kernel_work:
            starts = [self.kernel.labels[f"mapping{n}"] for n in range(len(self.kernel_work.mappings))]
            self.kernel_work = self.kernel_work.moved(starts)
            self.kernel_calls = cycle(self.kernel_work.whole_calls(100, 3000))

    def start_workload(self):
        self.recording, self.data = self.data, Journal(self.data)
        for number, cpu in enumerate(self.cpus):
            cpu.idle.calls = []
            self.start_process({"cpu": number, "time": START - 100, "event": self.data.events[1]})

    def place(self, program):
        """PROGRAM at addresses like those that the kernel chooses."""
        starts, free = [], {}
        for start, size, _, _ in program.mappings:
            area = 0x7F if start >> 40 == 0x7F else 0x55
            free.setdefault(
                area, area << 40 | self.choose.getrandbits(8) << 32 | self.choose.getrandbits(18) << 12
            )
            starts.append(Address(free[area]) if can_move(start) else start)
            free[area] += size + 0x10000
        return program.moved(starts)

    def start_process(self, identity):
        if program := next(self.to_run, None):
            thread = self.new_thread([], wakes_at=identity["time"])
            thread.tid, thread.program, thread.done, thread.calls = (
                Tid(thread.tid),
                self.place(program),
                0,
                [],
            )
            thread.entry = thread.program.entry
            self.living += 1
            self.data.comm(thread.tid, program.name, exec=True, **identity)
            for start, size, offset, file in thread.program.mappings:
                self.data.mmap(thread.tid, start, size, file, offset, inode=file.stat().st_ino, **identity)

    def pick_function(self, cpu):
        super().pick_function(cpu)
        if self.kernel_work and cpu.thread.tid and cpu.thread.ip < self.kernel.functions[0]:
            first, last = next(self.kernel_calls)
            cpu.thread.calls.append(self.kernel_work.path[first : last + 1])
            cpu.thread.far_target = self.kernel_work.blocks[self.kernel_work.path[first - 1]].target

    def system_call(self, cpu):
        thread = cpu.thread
        if thread.done == len(thread.program.path):
            self.data.exit(thread.tid, **self.identity(cpu))
            thread.wakes_at, cpu.must_switch = None, True
            self.start_process(self.identity(cpu))
            self.living -= 1
        elif self.chance(20):
            thread.wakes_at, cpu.must_switch = cpu.unit.now + self.choose.randrange(100_000), True

    def keeps_running(self, cpu):
        thread = cpu.thread
        if self.sleeps and thread.wakes_at is not None and thread.done * TICKS_FOR_A_BLOCK > cpu.unit.now:
            thread.wakes_at, cpu.must_switch = thread.done * TICKS_FOR_A_BLOCK, True
        return super().keeps_running(cpu)

    def wait(self, cpu):
        cpu.unit.spend(self.timer_period if self.sleeps else 20_000)

    def replay(self, cpu, blocks, path, way_back=None):
        """Runs PATH up to a system call, and returns its length in blocks. The last returns to WAY_BACK."""
        unit, instructions, done = cpu.unit, 0, 0
        for count, kind, following, target in map(blocks.__getitem__, path):
            instructions, done = instructions + count, done + 1
            unit.spend(count // 2 + 1)
            if kind <= paths.TAKEN:
                unit.branch(kind)
            elif kind == paths.RETURN:
                target = way_back if way_back and done == len(path) else target
                unit.return_(target)
            elif kind == paths.SYSTEM_CALL:
                cpu.thread.stack.append(following)
                target = self.kernel.entry_SYSCALL_64
                unit.jump(self.traced(target))
                break
            elif kind in (paths.CALL, paths.INDIRECT_CALL):
                unit.call(following)
            if kind in (paths.INDIRECT_JUMP, paths.INDIRECT_CALL):
                unit.jump(target)
                unit.sync_if_due(target)
        cpu.thread.ip = target
        cpu.path.count += instructions
        return done

    def step(self, cpu):
        thread = cpu.thread
        if thread.ip in self.kernel.steps:
            super().step(cpu)
        elif thread.ip >= KERNEL_TEXT:
            self.replay(cpu, self.kernel_work.blocks, thread.calls.pop(), thread.stack.pop())
        elif path := thread.program.path[thread.done : thread.done + BLOCKS_IN_A_STEP]:
            thread.done += self.replay(cpu, thread.program.blocks, path)
        else:  # the capture was cut off here
            thread.stack.append(thread.ip)
            cpu.unit.interrupt(thread.ip, self.traced(self.kernel.entry_SYSCALL_64))
            thread.ip = self.kernel.entry_SYSCALL_64

    def poke(self):
        """Changes the destination of moves between registers, in code of the kernel that runs."""
        work, places = self.kernel_work, {}
        for first, last in work.whole_calls(100, 3000):
            for address in {work.blocks[index].target for index in work.path[first:last]} - places.keys():
                mapping = max(each for each in work.mappings if each.start <= address)
                with open(mapping.file, "rb") as file:
                    file.seek(mapping.offset + address - mapping.start)
                    places[address] = file.read(3)
        moves = sorted(
            address for address, code in places.items() if b"\x48\x89\xc0" <= code <= b"\x48\x89\xff"
        )
        for address in random.Random(1).sample(moves, self.poke_count):
            old = places[address]
            new = old[:2] + bytes([old[2] ^ 1])
            self.recording.text_poke(address, old, new, time=START - 200, event=self.data.events[1])

    def record(self, instructions):
        """Returns a recording of at least so many instructions, and its counts."""
        self.trace(iter(lambda: self.living, 0))
        if self.poke_count:
            self.poke()
        in_a_round = sum(cpu.path.count for cpu in self.cpus)
        rounds = -(-instructions // in_a_round)
        length = (int(max(cpu.unit.now for cpu in self.cpus)) // CLOCK_WRAP + 1) * CLOCK_WRAP
        for number in range(rounds):
            distance = self.choose.getrandbits(15) << 16 if self.is_short else 0
            self.data.add_to(self.recording, number * length, number * self.last_tid, distance)
            for cpu in self.cpus:
                packets = cpu.unit.packets.moved(number * length, distance)
                self.recording.add(packets, cpu=cpu.number, reference=(number + 1) * length)
            self.recording.round()
        return self.recording, {
            "instructions": rounds * in_a_round,
            "processes": rounds * (self.last_tid + 1 - FIRST_PID),
            "rounds": rounds,
            "has_kernel": self.traces_kernel,
        }


def main(retread, shape, instructions, output, directory, *captures):
    programs = [paths.read_path(retread, capture, Path.home()) for capture in captures]
    data, counts = ReplayMachine(Path(directory), programs, **SHAPES[shape]).record(int(instructions))
    data.write(output)
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
