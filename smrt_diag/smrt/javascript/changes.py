"""Finding where a script changes a variable, so that its first value is not taken for its last."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import WRAPPERS, operands, text_of
from smrt_diag.smrt.javascript.values import JsArray, JsObject, Lazy, UnknownValueError, Value

_ANY_KEY = None
_ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression", "for_in_statement")
_PATTERN_PARTS = ("object_pattern", "array_pattern", "pair_pattern", "object_assignment_pattern")
_CHANGING_CALL = re.compile(r"(?:Object|Reflect)\.(?:assign|define|set|delete)")
_CHANGING_METHODS = ("push", "pop", "shift", "unshift", "splice", "sort", "reverse", "fill")
_MAX_ALIASES = 32
_MAX_NESTING = 256


class Change(NamedTuple):
    path: tuple[str | None, ...]  # the property that is replaced; empty for the variable itself
    node: Node


def find_changes(name: str, root: Node) -> list[Change]:
    """Return what may be assigned through a name or its aliases, in any scope."""
    changes, pending, seen = [], [(name, Change((), root))], {name}
    while pending:
        alias, prefix = pending.pop()
        for use in _uses(alias, root):
            node, path = _outermost(use)
            holder = node.parent
            if holder is None:
                continue
            if (effect := _effect(node, holder, path)) is not None and (effect or alias == name):
                changes.append(Change((*prefix.path, *effect), node))
            for other, keys in _aliases(node, holder):
                if other not in seen and len(seen) < _MAX_ALIASES:
                    seen.add(other)
                    pending.append((other, Change((*prefix.path, *path, *keys), node)))
    return changes


def after_changes(value: Value, changes: Sequence[Change]) -> Value:
    """Return the value with the changed properties unknown."""
    for change in changes:
        if not change.path or isinstance(value, JsArray):
            raise UnknownValueError("the value is changed after it is declared", change.node)
    return _Changed(value, changes) if changes and isinstance(value, JsObject) else value


class _Changed(JsObject):
    def __init__(self, original: JsObject, changes: Sequence[Change]) -> None:
        self._original, self._changes = original, changes

    def get(self, key: str) -> Value:
        return after_changes(self._original.get(key), self._under(key))

    def has(self, key: str) -> bool:
        return bool(self._under(key)) or self._original.has(key)

    def names(self) -> list[str]:
        after_changes(None, [Change((), node) for path, node in self._changes if not path[0]])
        added = [path[0] for path, _ in self._changes if path[0]]
        return list(dict.fromkeys(self._original.names() + added))

    def call(self, arguments: Sequence[Lazy]) -> Value:
        return self._original.call(arguments)

    def require_known(self) -> None:
        self._original.require_known()

    def _under(self, key: str) -> list[Change]:
        return [Change(path[1:], at) for path, at in self._changes if path[0] in (key, _ANY_KEY)]


def _uses(name: str, root: Node) -> Iterator[Node]:
    for found in re.finditer(
        rb"(?<![\w$])%s(?![\w$])" % re.escape(name.encode()), root.text or b""
    ):
        node = _leaf_at(root, root.start_byte + found.start())
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            yield node


def _leaf_at(node: Node, offset: int) -> Node:
    # Each step back up from a leaf starts again at the root, so depth must be bounded.
    for _ in range(_MAX_NESTING):
        child = node.first_child_for_byte(offset) if node.child_count else None
        if child is None or child.start_byte > offset:
            return node
        node = child
    raise UnknownValueError(f"the script is nested deeper than {_MAX_NESTING}", node)


def _outermost(node: Node) -> tuple[Node, tuple[str | None, ...]]:
    """Widen `a` to the whole of `a.b["c"]`, and return the keys on the way."""
    path: list[str | None] = []
    while parent := node.parent:
        if parent.child_by_field_name("object") == node:
            path.append(text_of(parent.child_by_field_name("property")) or _ANY_KEY)
        elif parent.type not in (*WRAPPERS, *_PATTERN_PARTS):
            break
        node = parent
    return node, tuple(path)


def _effect(
    node: Node, holder: Node, path: tuple[str | None, ...]
) -> tuple[str | None, ...] | None:
    if holder.type in _ASSIGNMENTS:
        declares = holder.child_by_field_name("kind") is not None
        return path if holder.child_by_field_name("left") == node and not declares else None
    if holder.type == "update_expression" or holder.children[0].type == "delete":
        return path
    if holder.type == "call_expression" and path and path[-1] in _CHANGING_METHODS:
        return (*path[:-1], _ANY_KEY)
    if holder.type == "arguments" and (call := holder.parent):
        callee = text_of(call.child_by_field_name("function"))
        if _CHANGING_CALL.match(callee):
            return (*path, _ANY_KEY) if operands(holder)[0] == node else None
        if _is_for_effect(call) and not callee.startswith(("console.", "Object.")):
            return (*path, _ANY_KEY)
    return None


def _is_for_effect(call: Node) -> bool:
    holder = _outermost(call)[0].parent
    return holder is not None and holder.type == "expression_statement"


def _aliases(node: Node, holder: Node) -> Iterator[tuple[str, tuple[str, ...]]]:
    if holder.type != "variable_declarator" or holder.child_by_field_name("value") != node:
        return
    pattern = holder.child_by_field_name("name")
    if pattern and pattern.type == "identifier":
        yield text_of(pattern), ()
    for part in operands(pattern):
        key = part.child_by_field_name("key") or part
        yield text_of(part.child_by_field_name("value") or part), (text_of(key),)
