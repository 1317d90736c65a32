"""Finds the names of flags and of symbolic values in a tracepoint's print format."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Iterator
from typing import Any

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|REC->\w+|\w+|<<|>>|\S')
CAST = re.compile(r"\( (?:[A-Za-z_]\w* )+(?:\* )*\) (?=[\w(~-])")
OPERATORS: dict[type, Any] = {
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.LShift: lambda value, count: value << min(count, 64),
    ast.RShift: operator.rshift,
    ast.Invert: operator.invert,
    ast.USub: operator.neg,
}
# The kernel leaves these names in the formats of its soft interrupts, in the order of their numbers.
SOFT_INTERRUPTS = "HI TIMER NET_TX NET_RX BLOCK IRQ_POLL TASKLET SCHED HRTIMER RCU".split()
KNOWN = {f"{name}_SOFTIRQ": number for number, name in enumerate(SOFT_INTERRUPTS)}
KNOWN |= {"HRTIMER_NORESTART": 0, "HRTIMER_RESTART": 1}


def evaluate(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp):
        return int(OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))) % 2**64
    if isinstance(node, ast.UnaryOp):
        return int(OPERATORS[type(node.op)](evaluate(node.operand))) % 2**64
    return KNOWN[node.id] if isinstance(node, ast.Name) else int(ast.literal_eval(node))


def constant(tokens: list[str]) -> int:
    """The value of an expression in C as a signed number, or 0 if that cannot be told."""
    text = CAST.sub("", " ".join(token.rstrip("uUlL") if token[0].isdigit() else token for token in tokens))
    try:
        return (
            evaluate(ast.parse(re.sub(r"\b0(?=\d)", "0o", text), mode="eval").body) + 2**63
        ) % 2**64 - 2**63
    except (KeyError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return 0


def split_arguments(tokens: list[str], start: int) -> tuple[list[list[str]], int]:
    """Those within the bracket at START, and the index after its end."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index]
        depth += (token in ("(", "{")) - (token in (")", "}"))
        if not depth:
            return arguments, index + 1
        if depth == 1 and token == ",":
            arguments.append([])
        elif index > start:
            arguments[-1].append(token)
    return arguments, len(tokens)


def named_values(entries: list[list[str]]) -> Iterator[tuple[int, str]]:
    """A list may end with an entry that has no name."""
    for entry in entries:
        parts, _ = split_arguments(entry, 0)
        if len(parts) == 2 and parts[1] and parts[1][0].startswith('"'):
            yield constant(parts[0]), "".join(piece[1:-1] for piece in parts[1])


def definitions(tracepoint_format: str) -> Iterator[tuple[Any, ...]]:
    """The calls that tell a script of them: a function's name, and its arguments after the event's."""
    tokens = TOKEN.findall(tracepoint_format.partition("print fmt:")[2])
    field, index = "", tokens.index(",") if "," in tokens else len(tokens)
    while index < len(tokens):
        token, index = tokens[index], index + 1
        if token.startswith("REC->"):
            field = token.removeprefix("REC->")
        elif token in ("__print_flags", "__print_symbolic"):
            (subject, *rest), index = split_arguments(tokens, index)
            field = ([field] + [each.removeprefix("REC->") for each in subject if each.startswith("REC->")])[
                -1
            ]
            kind = token.removeprefix("__print_").removesuffix("s")
            delimiter = ["".join(piece[1:-1] for piece in rest.pop(0))] if kind == "flag" and rest else []
            yield f"define_{kind}_field", field, *delimiter
            for value, name in named_values(rest):
                yield f"define_{kind}_value", field, value, name
        elif token.startswith('"') and field:
            # What is printed beside a field's flags is taken to be the name for none of them.
            yield "define_flag_value", field, 0, token[1:-1]
