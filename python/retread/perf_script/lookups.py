"""Finds out from a script's source which keys a handler can look at, so that the others need not be made."""

from __future__ import annotations

import ast
import types
import warnings

# With these a script can reach a handler's parameter without naming it.
INTROSPECTION = frozenset(
    """locals vars eval exec breakpoint inspect gc f_locals _getframe settrace setprofile
    traceback cgitb pdb ipdb pudb IPython""".split()
)


def names_in(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, ast.Attribute):
        return {node.attr}
    if isinstance(node, ast.alias):
        return set(node.name.split("."))
    return {node.module or ""} if isinstance(node, ast.ImportFrom) else set()


def as_lookup(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The dictionary and the key, if NODE is `d[key]`, `d.get(key, ...)` or `key in d`."""
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        return node.value, node.slice
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "get":
        return (node.func.value, node.args[0]) if node.args else None
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        return node.comparators[0], node.left
    return None


def definition_of(handler: object, script: ast.Module, path: str) -> ast.FunctionDef | None:
    if not isinstance(handler, types.FunctionType) or handler.__code__.co_filename != path:
        return None
    place = handler.__code__.co_name, handler.__code__.co_firstlineno
    functions = (node for node in ast.walk(script) if isinstance(node, ast.FunctionDef))
    return next((node for node in functions if (node.name, node.lineno) == place), None)


def keys_looked_up(handler: object, source: bytes, path: str) -> set[object] | None:
    """The constant keys that HANDLER looks up in its argument; None if it may do anything else with that."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            script = ast.parse(source)
    except RecursionError:
        return None
    function = definition_of(handler, script, path)
    parameters = function.args.posonlyargs + function.args.args if function else []
    if not function or not parameters or any(names_in(node) & INTROSPECTION for node in ast.walk(script)):
        return None
    nodes = list(ast.walk(function))
    uses = {node for node in nodes if isinstance(node, ast.Name) and node.id == parameters[0].arg}
    keys = {
        dictionary: key.value
        for dictionary, key in filter(None, map(as_lookup, nodes))
        if dictionary in uses and isinstance(key, ast.Constant)
    }
    return set(keys.values()) if len(keys) == len(uses) else None
