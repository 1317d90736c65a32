"""The code that support.pt_machine runs: a random program, and a kernel with the skeleton of Linux 6.12."""

import random
import re

from support.pt_programs import KERNEL_TEXT, USER_TEXT, assemble

FUNCTIONS = 24
PLAIN = ["nop", "add $1, %eax", "mov $5, %ecx", "lea 0x1234(%rax,%rbx), %rdx"]
STATIC_KEY = b"\x66\x90", b"\xeb\x05"  # off and on; on, it jumps over a call

# The word after a # names the method of Machine that decides a branch or does an instruction's work.
PROGRAM = """
_start:
    call main
    hlt
main:
    call *%rax # pick_function
    syscall
    jmp main
"""
KERNEL = """
_text:
    int3
entry_SYSCALL_64:
    swapgs
    call do_syscall_64
    sysretq
do_syscall_64:
    call __x86_indirect_thunk_rax # pick_function
    nop # system_call
    call exit_to_user_mode
    jmp __x86_return_thunk
exit_to_user_mode:
    jne 1f # keeps_running
    call schedule
    1: jmp __x86_return_thunk
asm_sysvec_apic_timer_interrupt:
    call __x86_indirect_thunk_rax # pick_function
    jne 1f # interrupted_the_kernel
    call exit_to_user_mode
    1: iretq
schedule:
    call __schedule
    jmp __x86_return_thunk
__schedule:
    jne 1f # finds_no_other_thread
    call __perf_event_task_sched_out
    call __switch_to_asm
    call finish_task_switch
    nop # finish_switch
    1: jmp __x86_return_thunk
__perf_event_task_sched_out:
    call perf_event_switch
    jne 1f # need_not_stop
    call pt_event_stop
    1: jmp __x86_return_thunk
__switch_to_asm:
    push %rbp
    jmp __switch_to # switch_stacks
__switch_to:
    pause
    jmp __x86_return_thunk
finish_task_switch:
    call __perf_event_task_sched_in
    jmp __x86_return_thunk
__perf_event_task_sched_in:
    jne 1f # need_not_start
    call pt_event_start
    1: call perf_event_switch
    jmp __x86_return_thunk
perf_event_switch:
    nop # write_switch
    jne 1f # never
    1: jmp __x86_return_thunk
pt_event_stop:
    wrmsr # stop_tracing
    jmp __x86_return_thunk
pt_event_start:
    wrmsr # start_tracing
    jmp __x86_return_thunk
ret_from_fork_asm:
    call finish_task_switch
    nop # finish_switch
    sysretq
do_idle:
    call mwait_idle
    call __schedule
    jmp do_idle
mwait_idle:
    mwait # wait
    jne 1f # never
    1: jmp __x86_return_thunk
keyed:
    .byte 0x66, 0x90 # static_key
    call f23
    jmp __x86_return_thunk
__x86_indirect_thunk_rax:
    call 2f
    1: pause
    lfence
    jmp 1b
    2: mov %rax, (%rsp)
    ret # far_target
__x86_return_thunk:
    ret
    int3
"""


def random_functions(choose, kernel):
    """Each calls only later ones, and most of its branches go forward, so all return."""
    leave = "jmp __x86_return_thunk" if kernel else "ret"
    far_call = "call __x86_indirect_thunk_rax" if kernel else "call *%rax"
    for number in range(FUNCTIONS):
        later = [f"f{other}" for other in range(number + 1, FUNCTIONS)]
        body = [choose.choice(PLAIN) for _ in range(choose.randrange(4, 10))]
        for _ in range(2):
            body.insert(choose.randrange(len(body)), "jne 2f # sometimes")
        body += ["jne 1b # sometimes"]
        if later:
            body.insert(choose.randrange(len(body)), f"call {choose.choice(later)}")
            body.insert(choose.randrange(len(body)), choose.choice([f"{far_call} # pick_function", "nop"]))
        ending = f"jmp {choose.choice(later)}" if later and not choose.randrange(6) else leave
        yield from (f"f{number}:", "    1: nop", *(f"    {line}" for line in body), f"    2: {ending}")


def build(path, seed, kernel, more_code=""):
    """Sets `steps`: for each address its mnemonic, the next address, any direct target and any method."""
    lines = [
        *(KERNEL if kernel else PROGRAM).strip().splitlines(),
        *random_functions(random.Random(seed), kernel),
    ]
    # Every line gets a label, and a direct branch another that stands for its target.
    source, listing = [], []
    for line in lines:
        parts = re.fullmatch(r" +(\d: )?(\S+) ?([^#]*?)(?: ?# (\w+))?", line)
        if parts:
            local, mnemonic, operand, method = parts.groups()
            direct = mnemonic in ("call", "jmp", "jne") and "*" not in operand
            number = len(listing)
            line = f"    {local or ''}at{number}: {mnemonic} {operand}; after{number}:"
            line += f" to{number} = {operand} + 0; .type to{number}, @notype" if direct else ""
            listing.append((mnemonic, direct, method))
        source.append(line)
    program = assemble(path, "\n".join([*source, more_code]), KERNEL_TEXT if kernel else USER_TEXT)
    at = program.labels
    program.steps = {
        at[f"at{n}"]: (mnemonic, at[f"after{n}"], at[f"to{n}"] if direct else None, method)
        for n, (mnemonic, direct, method) in enumerate(listing)
    }
    program.functions = [at[f"f{number}"] for number in range(FUNCTIONS)]
    return program
