"""The options and fields for samples made from a trace."""

import re


def calls(lines):
    """Each function with a dot for each level of depth, counted from the first line."""
    names = [line.split(")\t")[1].rstrip() for line in lines]
    indent = len(names[0]) - len(names[0].lstrip())
    return [name[indent:].replace("    ", ".") for name in names]


def test_call_trace(view):
    assert calls(view("--call-trace", "-S", "begin,outer"))[:6] == ["outer", ".inner", "aside"] * 2


def test_graph_function(view):
    assert calls(view("--call-trace", "--graph-function", "outer")) == ["outer", ".inner"] * 2


def test_graph_function_with_returns(view):
    """As in perf, the return from the function starts its graph again, one level further out."""
    lines = view("--call-ret-trace", "--graph-function", "outer")
    assert calls(lines) == ["outer", ".inner", "outer", "aside"] * 2
    assert [line.split()[4] for line in lines[:4]] == ["call", "call", "return", "call"]


def test_samples_from_a_trace_have_no_misc_bits(view):
    assert set(view("--itrace=b", "-F", "misc")) == {" " * 6}


def test_flags(view):
    words = {line.strip() for line in view("--itrace=b", "-F", "flags,tid")}
    assert {re.sub(r"^\d+ +", "", word) for word in words} >= {"call", "return", "jcc"}


def test_ipc(view):
    counts = re.findall(r"IPC: (\d+\.\d\d) \((\d+)/(\d+)\)", "".join(view("--itrace=b", "-F", "ip,ipc")))
    assert counts and all(float(ipc) == int(done) * 100 // int(cycles) / 100 for ipc, done, cycles in counts)


def test_the_forms_of_insn_trace(view):
    raw = view("--insn-trace=raw")
    text = view("--insn-trace", like_perf=False)
    assert raw[0].endswith(") insn: 55") and text[0] == raw[0].replace(" insn: 55", "\t\tpush %rbp")
    for same in (["--insn-trace=disasm"], ["--xed"], ["--insn-trace=raw", "--xed"]):
        assert view(*same, like_perf=False) == text


def test_source_in_a_trace(view):
    lines = view("--insn-trace=raw", "-F", "+srcline,+srccode", "-S", "aside")
    assert lines[1].startswith("  work.c:") and any(line.endswith("    sink--;") for line in lines)


def test_inline_frames_in_a_trace(view):
    lines = view("--itrace=i0ns", "-F", "ip,sym", "--inline", "-S", "inner", like_perf=False)
    index = next(index for index, line in enumerate(lines) if "(inlined)" in line)
    address = lines[index - 1].split()[0]
    assert lines[index : index + 2] == [f"\t{address:>16} mix (inlined)", f"\t{address:>16} inner"]


def test_call_chains_from_a_trace(view):
    lines = view("--itrace=i1ig", "-F", "ip,sym", "-S", "inner")
    assert [line.split()[1] for line in lines[1:4]] == ["inner", "outer", "begin"]


def test_no_itrace(view):
    assert view("--no-itrace") == []
