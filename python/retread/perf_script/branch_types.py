"""The kinds of branch, by the flags of perf's dlfilter interface."""

BRANCH, CALL, RETURN, CONDITIONAL, SYSCALL, ASYNC, INTERRUPT, TX_ABORT = (1 << bit for bit in range(8))
TRACE_BEGIN, TRACE_END, IN_TX, VM_ENTRY, VM_EXIT = (1 << bit for bit in range(8, 13))
TYPE_MASK = (1 << 13) - 1 - IN_TX

NAMES = {
    0: "no branch",
    BRANCH | CALL: "call",
    BRANCH | RETURN: "return",
    BRANCH | CONDITIONAL: "conditional jump",
    BRANCH: "unconditional jump",
    BRANCH | CALL | INTERRUPT: "software interrupt",
    BRANCH | RETURN | INTERRUPT: "return from interrupt",
    BRANCH | CALL | SYSCALL: "system call",
    BRANCH | RETURN | SYSCALL: "return from system call",
    BRANCH | ASYNC: "asynchronous branch",
    BRANCH | CALL | ASYNC | INTERRUPT: "hardware interrupt",
    BRANCH | TX_ABORT: "transaction abort",
    BRANCH | TRACE_BEGIN: "trace begin",
    BRANCH | TRACE_END: "trace end",
    BRANCH | CALL | VM_ENTRY: "vm entry",
    BRANCH | CALL | VM_EXIT: "vm exit",
}


def rows() -> list[tuple[int, str]]:
    """Any kind that is more than a jump may also begin or end the trace."""
    plain = [
        (flags, name)
        for flags, name in NAMES.items()
        if flags != BRANCH and not flags & (TRACE_BEGIN | TRACE_END)
    ]
    edges = ((TRACE_BEGIN, "trace begin / {}"), (TRACE_END, "{} / trace end"))
    return [
        *NAMES.items(),
        *((flags | edge, form.format(name)) for flags, name in plain for edge, form in edges),
    ]
