"""Following a list or dict that a skipped statement would have filled to the code that uses it.

The container stays as it is, since most are settings that the import needs. Its uses are found in
the source, by name, so one may be found that never runs.
"""

from __future__ import annotations

import ast
import inspect
from collections import deque
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

_IMMUTABLE = (tuple, frozenset)  # all empty ones are one object, so that is no alias
_CONTAINERS = (list, dict, set, deque, *_IMMUTABLE)
_FILLERS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

# The project's functions, by file and first line.
_functions: dict[tuple[str, int], ast.AST] = {}


class Use(NamedTuple):
    """A name in a file. A function's result is named with `()` after it."""

    file: str  # empty for an attribute or an imported name, which any file can reach
    name: str
    key: object = None  # if only one item is meant, as in `config["tables"]`


def remember_function(node: ast.AST, file: str) -> None:
    if isinstance(node, _FUNCTIONS):
        _functions[file, min(each.lineno for each in (node, *node.decorator_list))] = node


def unfilled(statement: ast.AST, file: str, variables: dict[str, Any]) -> set[Use]:
    """Return the containers that a statement, or a function of the project that it calls, fills."""
    found: set[Use] = set()
    seen = set()
    waiting = [(statement, file, variables)]
    while waiting:
        code, file, variables = waiting.pop()
        targets = list(_filled(code))
        for call in ast.walk(code):
            called = _value(call.func, variables) if isinstance(call, ast.Call) else None
            if not isinstance(call, ast.Call) or type(called) is not FunctionType:
                continue
            home = called.__code__.co_filename
            function = _functions.get((home, called.__code__.co_firstlineno))
            if function and any(_filled(function)):  # perhaps what it is given
                targets += [*call.args, *(keyword.value for keyword in call.keywords)]
            if function and function not in seen:
                seen.add(function)
                waiting.append((function, home, _variables_within(call, called, variables)))
        for target in targets:
            container = _value(target, variables)
            if not issubclass(type(container), _CONTAINERS):
                continue
            found |= _set_by(target, file, variables)
            if not isinstance(target, ast.Subscript) and not isinstance(container, _IMMUTABLE):
                for alias in [name for name, value in variables.items() if value is container]:
                    found |= _set_by(ast.Name(alias), file, variables)
    return found


def users(
    uses: set[Use], statements: list[tuple[str, ast.stmt, dict[str, Any]]]
) -> Iterator[tuple[ast.stmt, dict[str, Any]]]:
    """Yield each statement that reads one of `uses`, or what was made of one, with its globals."""
    uses, waiting = set(uses), dict(enumerate(statements))
    reads = [set(_reads(statement, file)) for file, statement, _ in statements]
    for file, statement, _ in statements:
        if isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
            uses |= {use._replace(file=file) for use in uses if not use.file}
    while reached := [number for number in waiting if _overlap(reads[number], uses)]:
        for number in reached:
            file, statement, variables = waiting.pop(number)
            if isinstance(statement, _FUNCTIONS):
                uses |= {Use(place, f"{statement.name}()") for place in (file, "")}
            elif isinstance(statement, ast.ImportFrom):
                uses |= set(_imported(statement, file, uses))
            elif not isinstance(statement, ast.Import):
                yield statement, variables
                for target in (*_filled(statement), *_assigned(statement)):
                    uses |= _set_by(target, file, variables)


def _imported(statement: ast.ImportFrom, file: str, uses: set[Use]) -> Iterator[Use]:
    for alias in statement.names:
        for use in uses:
            if not use.file and use.name in (alias.name, f"{alias.name}()"):
                name = use.name.replace(alias.name, alias.asname or alias.name)
                yield Use(file, name, use.key)


def _overlap(reads: set[Use], uses: set[Use]) -> bool:
    return any(
        read[:2] == use[:2] and (read.key == use.key or None in (read.key, use.key))
        for use in uses
        for read in reads
    )


def _filled(code: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(code):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr in _FILLERS:
                yield node.func.value
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield node
        elif isinstance(node, ast.AugAssign):
            yield node.target


def _assigned(statement: ast.stmt) -> Iterator[ast.expr]:
    if isinstance(statement, ast.Assign):
        for target in statement.targets:
            yield from getattr(target, "elts", [target])
    elif isinstance(statement, ast.AnnAssign):
        yield statement.target


def _value(node: ast.expr, variables: dict[str, Any]) -> object:
    """Return what a dotted name holds, without running code. An item stands for its container."""
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value(node.value, variables), node.attr, None)
    if isinstance(node, ast.Subscript):
        return _value(node.value, variables)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return _value(node.func.value, variables) if node.func.attr == "setdefault" else None
    return None


def _use(node: ast.AST, file: str) -> Use | None:
    if isinstance(node, ast.Name):
        return Use(file, node.id)
    if isinstance(node, ast.Attribute):
        return Use("", node.attr)
    if not isinstance(node, ast.Subscript):
        return None
    whole, key = _use(node.value, file), node.slice
    if whole and isinstance(key, ast.Constant) and not isinstance(node.value, ast.Subscript):
        return whole._replace(key=key.value)
    return whole


def _variables_within(call: ast.Call, called: Any, variables: dict[str, Any]) -> dict[str, Any]:
    """Return what a called function sees: its module's names, and a method's own object."""
    own: dict[str, Any] = called.__globals__
    if not (isinstance(call.func, ast.Attribute) and called.__code__.co_argcount):
        return own
    return {**own, called.__code__.co_varnames[0]: _value(call.func.value, variables)}


def _set_by(target: ast.expr, file: str, variables: dict[str, Any]) -> set[Use]:
    """Return the ways to reach a target: other files can reach a module's variable too."""
    use = _use(target, file)
    if use is None:
        return set()
    return {use, use._replace(file="")} if use.name in variables else {use}


def _reads(statement: ast.stmt, file: str) -> Iterator[Use]:
    """Yield what a statement reads, but not what the functions that it only defines would."""
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        if isinstance(node, (*_FUNCTIONS, ast.Lambda)) and node is not statement:
            continue
        if isinstance(node, ast.ImportFrom) and node is not statement:
            continue
        if isinstance(node, ast.alias):
            yield from (Use("", node.name), Use("", f"{node.name}()"))
        elif isinstance(node, ast.Call) and (called := _use(node.func, file)):
            yield called._replace(name=f"{called.name}()")
        use = _use(node, file)
        if use and isinstance(getattr(node, "ctx", None), ast.Load):
            yield use
        if use is None or use.key is None:
            waiting += ast.iter_child_nodes(node)
