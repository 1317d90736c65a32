import json
import random

from support import perfdata as pd
from support.recordings import everything
from support.toolchain import run_tool


def objects(retread, path, *options):
    """Those after the header. Encoding fails if the output was not UTF-8."""
    text = retread("script", "-i", path, "--format", "jsonl", *options)
    header, *rest = map(json.loads, text.encode().splitlines())
    assert header == {"type": "header", "version": 1, "arch": "x86_64"}
    return rest


def test_a_sample(retread, samples, program):
    outer = {"ip": "0x40100e", "sym": "outer", "symoff": 0, "dso": str(program)}
    assert objects(retread, samples(), "--tid", "8") == [
        {"type": "sample", "event": "cycles", "comm": "worker", "pid": 7, "tid": 8}
        | {"time": str(2**60 + 3), "period": 5, **outer, "stack": [outer, {"ip": "0x7fff12345678"}]}
    ]


def test_fields_are_chosen_as_for_text(retread, samples):
    (sample,) = objects(retread, samples(), "--tid", "8", "-G", "-F", "ip,srccode")
    assert sample.pop("file").endswith("/calls.s")
    assert sample == {
        "type": "sample",
        "event": "cycles",
        "ip": "0x40100e",
        "line": 16,
        "source": "    mov $3, %ebx",
    }


def test_instructions_and_branches(retread, trace):
    path = trace()
    instructions = objects(retread, path, "--insn-trace", "-F", "+insn")
    assert len(instructions) == 27
    assert (instructions[0]["insn"], instructions[0]["disasm"]) == ("e8 09 00 00 00", "call 40100e <outer>")
    calls = [b for b in objects(retread, path, "--itrace=b", "-F", "+flags") if b["flags"] == "call"]
    assert [(call["sym"], call["to"]["sym"]) for call in calls[:2]] == [
        ("_start", "outer"),
        ("outer", "leaf"),
    ]


def test_a_gap(retread, trace, program):
    path = trace()
    program.unlink()
    text = retread.run("script", "-i", path, "--format", "jsonl", "--itrace=e").stdout
    gap = json.loads(text.splitlines()[1])
    assert (gap["type"], gap["ip"], gap["message"]) == ("gap", "0x401000", "Failed to get instruction")


def test_every_field_is_valid_json(retread, tmp_path):
    everything().write(tmp_path / "data")
    fields = "hw:ip,addr,iregs,uregs,brstack,weight,data_src,phys_addr,misc,tod,cgroup,code_page_size"
    sample = next(sample for sample in objects(retread, tmp_path / "data", "-F", fields) if "addr" in sample)
    assert {"addr", "iregs", "uregs", "branches", "weight", "data_src", "tod", "cgroup"} <= sample.keys()
    assert sample["branches"][0]["from"]["ip"].startswith("0x")
    assert {value[:2] for value in sample["iregs"].values()} == {"0x"}


def test_any_bytes_in_a_name_survive(retread, tmp_path):
    chance = random.Random(1)
    pieces = [bytes([byte]) for byte in range(1, 256)] + [c.encode() for c in "é€😀\x9b\ud7ff"] * 20
    pieces += [b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80", b"\xe0\x80\x80"] * 10
    names = [b"".join(chance.choices(pieces, k=3)) for _ in range(2000)]
    data = pd.Recording()
    data.event()
    for tid, name in enumerate(names, 1):
        data.comm(tid, name)
        data.sample(pid=tid, time=tid, ip=2**64 - 1)
    data.write(tmp_path / "data")
    expected = [name.decode(errors="backslashreplace") for name in names]
    assert [sample["comm"] for sample in objects(retread, tmp_path / "data")] == expected

    text = retread("script", "-i", tmp_path / "data", "--format", "jsonl")
    assert not set(text) & set("\x1b\x7f\x9b<")
    by_jq = run_tool("jq", "-cs", "[.[1].ip, (.[1:] | map(.comm))]", input=text)
    assert json.loads(by_jq) == ["0xffffffffffffffff", expected]
