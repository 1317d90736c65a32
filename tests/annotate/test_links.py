"""Where the web page says that calls lead, read from its data without a browser."""

import json
import re

from annotate.programs import PID, Elf, function
from support.perfdata import IP, TID, Recording
from support.toolchain import run_tool


def library(path, text, *flags):
    code = path.with_suffix(".o")
    run_tool("clang", "--target=x86_64-linux-gnu", "-xassembler", "-c", "-", "-o", code, input=text)
    run_tool("ld.lld", "-shared", "--build-id=sha1", *flags, code, "-o", path)
    return Elf(path)


def test_a_call_through_the_plt_leads_to_the_sampled_global_function(retread, tmp_path):
    names = ["plain", "versioned", "private", "idle", "plain_too"]
    caller = library(tmp_path / "caller.so", function("caller", *(f"call {name}@PLT" for name in names)))
    text = "".join(function(name, "ret") for name in ("plain", "versioned@@V1", "private", "idle"))
    (tmp_path / "versions").write_text("V1 { local: private; };")
    callee = library(tmp_path / "callee.so", text, f"--version-script={tmp_path / 'versions'}")
    data = Recording()
    data.event("cycles", IP | TID)
    for bias, file in ((0x100000, caller), (0x200000, callee)):
        file.map_into(data, bias=bias)
        for name, code in file.functions.items():
            if code and name != "idle":
                data.sample(pid=PID, ip=bias + code.start)
    page = retread("annotate", "--html", "-", "-i", data.write(tmp_path / "perf.data"))

    parts = {name: json.loads(text) for name, text in re.findall(r'/json" id="(.*?)">(.*?)</script>', page)}
    listed = {int(number): entry["name"] for number, entry in parts["index"]["functions"].items()}
    (calls,) = (parts[f"code-{number}"]["instructions"] for number in listed if listed[number] == "caller")
    targets = [listed.get(call[4][0], "a stub").split("@")[0] for call in calls]
    assert targets == ["plain", "versioned", "a stub", "a stub", "a stub"]
