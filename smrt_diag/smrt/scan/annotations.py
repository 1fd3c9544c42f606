"""The field type and default that a property's type annotation and initializer imply."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands, text_of, unescape
from smrt_diag.smrt.javascript.values import UNDEFINED, UnknownValueError, to_number
from smrt_diag.smrt.scan.modules import TYPE_NODES, Module, Sources

_MAX_ALIASES = 5
_NUMBER = re.compile(r"[-+]?\.?\d[\w.]*(?:(?<=[eE])[-+]\d+)?")
_PLAIN_TYPES = {
    "string": "text",
    "number": "number",
    "boolean": "boolean",
    "Date": "datetime",
    "object": "object",
}
_NULLISH = ("null", "undefined")


class Inferred(NamedTuple):
    type: str
    default: Any = UNDEFINED
    optional: bool = False
    underlying_type: str | None = None  # of a `Meta<T>`
    is_guess: bool = False  # a fallback, which other releases of s-m-r-t may choose differently


def literal(initializer: Node | None) -> Any:
    """Return a string, number or boolean that is written out, or else `UNDEFINED`."""
    if initializer is None:
        return UNDEFINED
    kind, text = initializer.type, text_of(initializer)
    if kind == "string" or (kind == "template_string" and "${" not in text):
        return unescape(text[1:-1])
    if kind in ("true", "false"):
        return kind == "true"
    if kind in ("number", "unary_expression") and _NUMBER.fullmatch(text):
        with suppress(UnknownValueError):
            return to_number(text)
    return UNDEFINED


def infer(
    sources: Sources, module: Module, annotation: Node | None, initializer: Node | None
) -> Inferred:
    value = literal(initializer)
    if annotation is None:
        return _from_initializer(initializer, value)
    kind, optional, inner = _classify(sources, module, operands(annotation)[0], _MAX_ALIASES)
    if inner is not None:
        kind, nullable, _ = _classify(sources, module, operands(inner)[0], _MAX_ALIASES)
        underlying = _from_kind(kind, initializer, value)
        return Inferred("meta", underlying.default, optional or nullable, underlying.type)
    return _from_kind(kind, initializer, value)._replace(optional=optional)


def _from_initializer(initializer: Node | None, value: Any) -> Inferred:
    if isinstance(value, int | float):
        return _from_kind("boolean" if isinstance(value, bool) else "number", initializer, value)
    constructor = initializer and initializer.child_by_field_name("constructor")
    return Inferred("datetime" if text_of(constructor) == "Date" else "text", is_guess=True)


def _from_kind(kind: str | None, initializer: Node | None, value: Any) -> Inferred:
    def default(*types: type) -> Any:
        return value if type(value) in types else UNDEFINED

    match kind:
        case "text":
            return Inferred("text", default(str))
        case "boolean":
            return Inferred("boolean", default(bool))
        case "number" | "integer":
            number = default(int, float)
            # Only the source text tells `0.0` from `0`.
            has_dot = kind == "number" and number is not UNDEFINED and "." in text_of(initializer)
            return Inferred("decimal" if has_dot else "integer", number)
        case "array" | "object":
            return Inferred("json", [] if kind == "array" else {})
        case "datetime":
            return Inferred("datetime")
    if isinstance(value, str):
        return Inferred("text", value, is_guess=True)
    return Inferred("json", is_guess=True)


def _classify(
    sources: Sources, module: Module, written: Node, aliases: int
) -> tuple[str | None, bool, Node | None]:
    """Return a type's kind, whether it admits null, and the `<T>` of a `Meta<T>`."""
    members = _union_members(written)
    present = [member for member in members if text_of(member) not in _NULLISH]
    optional = len(present) < len(members)
    if len(present) != 1 or present[0].type == "literal_type":
        values = [operands(member)[0] for member in present if member.type == "literal_type"]
        return _literals_kind(values) if len(values) == len(present) else None, optional, None
    (node,) = present
    name = text_of(node.child_by_field_name("name") if node.type == "generic_type" else node)
    if node.type == "array_type":
        return "array", optional, None
    if node.type == "generic_type":
        is_meta = name == "Meta" and aliases == _MAX_ALIASES
        inner = node.child_by_field_name("type_arguments") if is_meta else None
        return "object" if name == "Record" else None, optional, inner
    if name in _PLAIN_TYPES or node.type != "type_identifier" or not aliases:
        return _PLAIN_TYPES.get(name), optional, None
    found = sources.find(module, name, TYPE_NODES)
    if found and (aliased := found.node.child_by_field_name("value")):
        kind, nullable, _ = _classify(sources, found.module, aliased, aliases - 1)
        return kind, optional or nullable, None
    return _enum_kind(found.node) if found else None, optional, None


def _union_members(written: Node) -> list[Node]:
    members, pending = [], [written]
    while pending:
        node = pending.pop()
        if node.type in ("union_type", "parenthesized_type"):
            pending += operands(node)
        else:
            members.append(node)
    return members


def _literals_kind(values: list[Node]) -> str | None:
    types = {type(literal(value)) for value in values}
    return (
        {str: "text", int: "integer", bool: "boolean"}.get(types.pop()) if len(types) == 1 else None
    )


def _enum_kind(enum: Node) -> str | None:
    members = operands(enum.child_by_field_name("body"))
    values = [value for member in members if (value := member.child_by_field_name("value"))]
    return _literals_kind(values) if values else "integer"
