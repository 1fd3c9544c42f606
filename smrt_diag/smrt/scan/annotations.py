"""The field type and default that a property's type annotation and initializer imply.

These are the rules of s-m-r-t's scanner, which reads the text and does not ask the compiler.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import operands, text_of, unescape
from smrt_diag.smrt.javascript.values import UNDEFINED, UnknownValueError, to_number
from smrt_diag.smrt.scan.modules import TYPE_NODES, Module, Sources

_MAX_ALIASES = 5  # `type A = B` that are followed in a row
_NUMBER = re.compile(r"[-+]?\.?\d[\w.]*(?:(?<=[eE])[-+]\d+)?")
_NULLISH = ("null", "undefined")

# A "kind" is what an annotation says before the initializer is looked at: one of the values of
# these two tables, or "array". A "number" may still become an integer or a decimal field.
_KINDS_BY_TYPE_NAME = {
    "string": "text",
    "number": "number",
    "boolean": "boolean",
    "Date": "datetime",
    "object": "object",
}
_KINDS_BY_LITERAL: dict[type, str] = {str: "text", int: "integer", bool: "boolean"}


class Inferred(NamedTuple):
    """What a property says about its field, apart from its decorators."""

    type: str
    default: Any = UNDEFINED
    optional: bool = False
    underlying_type: str | None = None  # of a `Meta<T>`
    is_guess: bool = False  # a fallback, which other releases of s-m-r-t may choose differently


class _Annotation(NamedTuple):
    kind: str | None  # None for any other type
    admits_null: bool = False
    meta_argument: Node | None = None  # the `T` of `Meta<T>`
    is_mixed: bool = False  # a union with a named type, which older releases take for JSON


def literal(initializer: Node | None) -> Any:
    """Return a string, number or boolean that is written out, or else `UNDEFINED`."""
    if initializer is None:
        return UNDEFINED
    node_type = initializer.type
    text = text_of(initializer)
    if node_type == "string" or (node_type == "template_string" and "${" not in text):
        return unescape(text[1:-1])
    if node_type in ("true", "false"):
        return node_type == "true"
    if node_type in ("number", "unary_expression") and _NUMBER.fullmatch(text):
        with suppress(UnknownValueError):
            return to_number(text)
    return UNDEFINED


def infer(
    sources: Sources, module: Module, annotation: Node | None, initializer: Node | None
) -> Inferred:
    """Return what the property `name: annotation = initializer` in `module` implies."""
    if annotation is None:
        return _from_initializer(initializer)
    written = _read_type(sources, module, operands(annotation)[0])
    if written.meta_argument is None:
        inferred = _from_kind(written.kind, initializer)
        is_guess = inferred.is_guess or written.is_mixed
        return inferred._replace(optional=written.admits_null, is_guess=is_guess)
    argument = _read_type(sources, module, written.meta_argument)
    underlying = _from_kind(argument.kind, initializer)
    return Inferred(
        "meta",
        underlying.default,
        optional=written.admits_null or argument.admits_null,
        underlying_type=underlying.type,
    )


def from_default(default: object) -> Inferred:
    """Infer a property that has neither annotation nor initializer, by its decorator's default."""
    types: dict[type, str] = {bool: "boolean", int: "integer", float: "decimal"}
    return Inferred(types.get(type(default), "text"), is_guess=True)


def _from_initializer(initializer: Node | None) -> Inferred:
    """Infer a property that has no annotation. A string gives no default here."""
    value = literal(initializer)
    if isinstance(value, bool):
        return _from_kind("boolean", initializer)
    if isinstance(value, int | float):
        return _from_kind("number", initializer)
    if initializer and text_of(initializer.child_by_field_name("constructor")) == "Date":
        return Inferred("datetime", is_guess=True)
    return Inferred("text", is_guess=True)


def _from_kind(kind: str | None, initializer: Node | None) -> Inferred:
    """Infer a property of a known kind. Only a literal of that kind becomes its default."""
    value = literal(initializer)
    match kind:
        case "text":
            return Inferred("text", value if isinstance(value, str) else UNDEFINED)
        case "boolean":
            return Inferred("boolean", value if isinstance(value, bool) else UNDEFINED)
        case "number" | "integer":
            if type(value) not in (int, float):
                return Inferred("integer")
            # s-m-r-t makes `0.0` a decimal and `0` an integer, which only the text tells apart.
            is_decimal = kind == "number" and "." in text_of(initializer)
            return Inferred("decimal" if is_decimal else "integer", value)
        case "array":
            return Inferred("json", default=[])
        case "object":
            return Inferred("json", default={})
        case "datetime":
            return Inferred("datetime")
    if isinstance(value, str):
        return Inferred("text", value, is_guess=True)
    return Inferred("json", is_guess=True)


def _read_type(
    sources: Sources, module: Module, written: Node, aliases_followed: int = 0
) -> _Annotation:
    """Read a type, which may be a union, through the package's own aliases and enums."""
    members = _union_members(written)
    present = [member for member in members if text_of(member) not in _NULLISH]
    admits_null = len(present) < len(members)
    if all(member.type == "literal_type" for member in present):
        literals = [operands(member)[0] for member in present]
        return _Annotation(_kind_of_literals(literals), admits_null)
    if len(present) > 1:
        parts = [_read_type(sources, module, member, aliases_followed) for member in present]
        is_text = all(part.kind == "text" for part in parts)
        admits_null = admits_null or (is_text and any(part.admits_null for part in parts))
        return _Annotation("text" if is_text else None, admits_null, is_mixed=True)
    single = _read_single_type(sources, module, present[0], aliases_followed)
    return single._replace(admits_null=True) if admits_null else single


def _read_single_type(
    sources: Sources, module: Module, node: Node, aliases_followed: int
) -> _Annotation:
    """Read a type that is neither a union nor a literal."""
    if node.type == "array_type":
        return _Annotation("array")
    if node.type == "generic_type":
        generic = text_of(node.child_by_field_name("name"))
        arguments = node.child_by_field_name("type_arguments")
        # `Meta<T>` marks a field only where it is written on the property itself.
        if generic == "Meta" and arguments and aliases_followed == 0:
            return _Annotation(None, meta_argument=operands(arguments)[0])
        return _Annotation("object" if generic == "Record" else None)

    name = text_of(node)
    if name in _KINDS_BY_TYPE_NAME:
        return _Annotation(_KINDS_BY_TYPE_NAME[name])
    if node.type != "type_identifier" or aliases_followed == _MAX_ALIASES:
        return _Annotation(None)
    declaration = sources.find(module, name, TYPE_NODES)
    if declaration is None:
        return _Annotation(None)
    if aliased := declaration.node.child_by_field_name("value"):
        return _read_type(sources, declaration.module, aliased, aliases_followed + 1)
    return _Annotation(_kind_of_enum(declaration.node))


def _union_members(written: Node) -> list[Node]:
    """Return the types of `A | (B | C)`, in no set order. Any other type is its only member."""
    members = []
    pending = [written]
    while pending:
        node = pending.pop()
        if node.type in ("union_type", "parenthesized_type"):
            pending += operands(node)
        else:
            members.append(node)
    return members


def _kind_of_literals(literals: list[Node]) -> str | None:
    """Return the kind that these literals all have, if they agree."""
    types = {type(literal(node)) for node in literals}
    return _KINDS_BY_LITERAL.get(types.pop()) if len(types) == 1 else None


def _kind_of_enum(enum: Node) -> str | None:
    members = operands(enum.child_by_field_name("body"))
    values = [value for member in members if (value := member.child_by_field_name("value"))]
    # TypeScript numbers the members of an enum that gives no values.
    return _kind_of_literals(values) if values else "integer"
