"""Where each key of view should lead, worked out from all the instructions that script prints."""

import random
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

LINE = re.compile(r" *(\d+) +(?:(\d+)\.(\d+): +)?([0-9a-f]+) (.*?)(?:\+0x([0-9a-f]+))? insn: (.*)")
X86_CALL, X86_RETURN = re.compile(r"(67 )?e8|(3e )?(4. )?ff [159d][0-7]"), re.compile(r"(f3 )?c3")
ARM_CALL, ARM_RETURN = re.compile(r".. .. (.. 9[4-7]|3f d6)"), re.compile(r".. .. 5f d6")


@dataclass(slots=True)
class Instruction:
    time: int
    address: int
    function: str
    is_first: bool
    code: str
    level: int = 0
    callers: tuple = ()  # the innermost function, and the same for that


def threads_of(retread, data, timed=True):
    fields = "tid,time,ip,sym,symoff,insn" if timed else "tid,ip,sym,symoff,insn"
    threads = defaultdict(list)
    for line in retread("script", "-i", data, "--itrace=i1i", "--ns", "-F", fields).splitlines():
        tid, seconds, nanoseconds, address, function, offset, code = LINE.match(line).groups()
        time = int(seconds + nanoseconds) if timed else 0
        threads[int(tid)].append(Instruction(time, int(address, 16), function, offset == "0", code))
    return threads


def depths_of(path, call=X86_CALL, back=X86_RETURN):
    """For a program whose calls and returns pair up."""
    depth = 0
    for one in path:
        yield depth
        depth += bool(call.match(one.code)) - bool(back.match(one.code))


def set_levels(path, depths):
    """A jump to the start of another function is a call within the jumper's."""
    frames, before, last_depth = [[]], None, 0  # for each depth, the functions that have jumped on
    chains = [()]
    for one, depth in zip(path, depths, strict=True):
        del frames[depth + 1 :]
        frames += [[] for _ in range(depth + 1 - len(frames))]
        jumps = before and depth == last_depth and one.is_first and one.function != before.function
        if jumps and "@plt" not in before.function and ".cold" not in one.function:
            chain = [*frames[-1], before.function]
            frames[-1] = chain[: chain.index(one.function)] if one.function in chain else chain
        one.level = depth + sum(map(len, frames))
        del chains[one.level + 1 :]
        while len(chains) <= one.level:
            chains.append((before.function if before else None, chains[-1]))
        one.callers, before, last_depth = chains[-1], one, depth


def names(callers):
    while callers and callers[0]:
        name, callers = callers
        yield name


class Walk:
    """Presses random keys, and holds the place and the stack against PATH."""

    def __init__(self, view, path, seed):
        self.view, self.path, self.choose, self.at = view, path, random.Random(seed), 0

    def first(self, condition, direction):
        """The nearest instruction for which CONDITION holds, or None."""
        numbers = range(self.at + 1, len(self.path)) if direction > 0 else range(self.at - 1, -1, -1)
        return next((number for number in numbers if condition(self.path[number])), None)

    def step(self):
        letter, direction = self.choose.choice("ssnnnooii"), self.choose.choice([1, -1])
        now = self.path[self.at]
        conditions = {
            "s": lambda one: True,
            "n": lambda one: one.level <= now.level,
            "o": lambda one: one.level < now.level,
            "i": lambda one: one.address == now.address,
        }
        found = self.first(conditions[letter], direction)
        if found is None:
            found = self.at if letter == "i" else max(0, direction * (len(self.path) - 1))
        return [letter if direction > 0 else letter.upper()], found

    def jump(self):
        path, kind = self.path, self.choose.randrange(4)
        number = self.choose.randrange(len(path))
        if kind == 0:
            percent = self.choose.randrange(100)
            return [f":{percent}%", "Enter"], int(percent / 100 * len(path))
        if kind == 1 and (time := path[number].time):
            keys = [f":{time // 10**9}.{time % 10**9:09}", "Enter"]
            return keys, bisect_left(path, time, key=lambda one: one.time)
        return [f":{number + 1}", "Enter"], number

    def run(self, count, has_stacks=True):
        self.view.go("G", to=len(self.path) - 1)
        self.view.go("g", to=0)
        for turn in range(count):
            keys, self.at = self.step() if turn % 6 else self.jump()
            now = self.path[self.at]
            self.view.go(*keys, to=self.at, address=now.address)
            if has_stacks:
                self.expect_stack([now.function, *names(now.callers)][:5])

    def expect_stack(self, wanted):
        def starts(names):
            return [re.match(r"[^ (<]*", name)[0][:30] for name in names[: len(wanted)]]

        self.view.terminal.wait(lambda screen: starts(self.view.stack(screen)) == starts(wanted))
