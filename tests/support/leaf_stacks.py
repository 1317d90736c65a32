"""The stacks of a recording whose thread, prog, calls a function of one instruction, leaf."""

import re


def callers_of_leaf(retread, path):
    """The stack at each call of leaf, on which call chains, folded stacks and depths must agree."""
    text = retread("script", "-i", path, "--itrace=i1ig", "-F", "ip,sym")
    chains = [re.findall(r"^\t *\w+ (\S+)", sample, re.M) for sample in text.split("\n\n")]
    found = [";".join(chain[:0:-1]) for chain in chains if chain[:1] == ["leaf"]]
    folded = retread("script", "-i", path, "--format", "folded")
    assert re.findall(r"^prog;(.*);leaf 1$", folded, re.M) == sorted(found, key=lambda s: f"{s};leaf")
    calls = retread("script", "-i", path, "--call-trace", "--format", "jsonl")
    depths = re.findall(r'"to":{[^}]*"sym":"leaf".*"depth":(\d+)', calls)
    assert list(map(int, depths)) == [stack.count(";") + 1 for stack in found]
    return found
