"""Literals and conversions, in one form whether the text or the server asked for them."""

import re
from collections.abc import Sequence
from contextlib import suppress

from smrt_diag_postgres.settle.analysis.scope import QueryScope
from smrt_diag_postgres.settle.analysis.terms import (
    Role,
    Term,
    Type,
    TypeCategory,
    TypeKind,
    UnresolvedError,
    construct,
    slots,
)
from smrt_diag_postgres.settle.analysis.values import row_fields
from smrt_diag_postgres.syntax.names import split_name
from smrt_diag_postgres.syntax.parser import Node, scalar

# The heads of terms, or how they start.
ARRAY = "ARRAY["
CAST = "{}::{type}"
COLLATE = "{} COLLATE "
ROW = "ROW"

_NUMBERS = ("int2", "int4", "int8", "numeric", "float4", "float8")
_WIDER_TIMES = {("date", "timestamp"), ("date", "timestamptz"), ("timestamp", "timestamptz")}
# The reg types that hold a plain name, perhaps with its schema.
_NAME_TYPES = ("regclass", "regconfig", "regdictionary", "regproc", "regcollation")
# now()::date is current_date.
_PARTS_OF_NOW = {"pg_catalog.date": "current_date", 'pg_catalog."timestamp"': "localtimestamp"}
_CHEAP_MODIFIER = re.compile(r"\d{1,5}(,-?\d{1,4})?")  # a longer char(n) is costly to pad
_SCHEMA_OF_OPERATOR = re.compile(r"(?<=OPERATOR\()[^.]+\.")
_PLAIN_DECIMAL = re.compile(r"-?\d+\.\d*")


def constant(node: Node, scope: QueryScope) -> Term:
    """Read an A_Const. A quoted string or NULL stays untyped."""
    types = scope.types
    if node.get("isnull"):
        return Term("", (), types.unknown, "null")
    if "bsval" in node:
        return Term(node["bsval"]["bsval"], (), types["bit"], "literal")
    text = scalar({"A_Const": node})
    if "sval" in node:
        return Term(text, (), types.unknown, "literal")
    if "boolval" in node:
        return Term(text, (), types.boolean, "literal")
    return _number(text, scope)


def _number(text: str, scope: QueryScope) -> Term:
    """A number has the first of the types integer, bigint and numeric that holds it."""
    base = 10 if text.lstrip("-").isdigit() else 0  # 0 reads the prefixes 0x, 0o and 0b
    with suppress(ValueError):
        number = int(text, base)
        for name, bits in (("int4", 31), ("int8", 63)):
            if -(2**bits) <= number < 2**bits:
                return Term(str(number), (), scope.types[name], "literal")
    return Term(text, (), scope.types["numeric"], "literal")


def cast(term: Term, target: Type, scope: QueryScope, modifier: str = "") -> Term:
    """Return a term converted to a type and modifier, or as it is if it has them already."""
    if term.args and term.head.startswith(COLLATE):
        # The server converts under a COLLATE, and drops it if the new type has no collation.
        inner = cast(term.args[0], target, scope, modifier)
        return collate(inner, term.head.removeprefix(COLLATE)) if inner.type.collatable else inner
    is_cheap = bool(modifier and _CHEAP_MODIFIER.fullmatch(modifier))
    if is_cheap and term.type is scope.types.unknown and target is scope.types["interval"]:
        # The modifier decides how the text is read: '1' is a day in INTERVAL '1' DAY.
        return term._replace(type=target, modifier=modifier)
    if is_array(term) and target.element:
        return array(term.args, target, scope, modifier)
    if term.type is not target:
        term = _convert(term, target, scope)
    if not modifier or modifier == term.modifier:
        return term
    role: Role = "cheap" if is_cheap and target.harmless else "opaque"
    return Term(f"{CAST}({modifier})", (term,), target, role, modifier)


def typed(term: Term, scope: QueryScope) -> Term:
    """Return a term with a type: a literal to which nothing else gives one is text."""
    return cast(term, scope.types.text, scope) if term.type is scope.types.unknown else term


def condition(node: Node, scope: QueryScope) -> Term:
    """Read an expression in a place that takes a boolean."""
    return cast(scope.term(node), scope.types.boolean, scope)


def unify(terms: Sequence[Term], scope: QueryScope) -> list[Term]:
    """Return the terms converted to their common type, as the branches of a CASE are."""
    common = scope.types.common([term.type for term in terms])
    return [cast(term, common, scope) for term in terms]


def shared_modifier(terms: Sequence[Term]) -> str:
    """Return the type modifier that all of the terms have, or else none."""
    return terms[0].modifier if len({term.modifier for term in terms}) == 1 else ""


def array(elements: Sequence[Term], result: Type, scope: QueryScope, modifier: str = "") -> Term:
    """Return ARRAY[...] of the type `result`, with each element converted to fit."""
    is_nested = any(element.type.element for element in elements)
    member_type = result.element if result.element and not is_nested else result
    members = [cast(element, member_type, scope, modifier) for element in elements]
    built = construct(f"{ARRAY}{slots(len(members))}]::{{type}}", members, result)
    return built._replace(modifier=shared_modifier(members))


def is_array(term: Term) -> bool:
    """Is this an ARRAY[...] constructor?"""
    return term.role != "literal" and term.head.startswith(ARRAY)


def by_value(term: Term) -> Term:
    """Drop a constant's trailing zeros or type modifier, for places where only its value counts."""
    is_literal = term.role == "literal"
    if term.modifier and (is_literal or _is_over_literal(term)):
        return Term(CAST, (term,), term.type, "cheap" if term.type.harmless else "opaque")
    is_number = is_literal and term.type.category == TypeCategory.NUMBER
    if is_number and _PLAIN_DECIMAL.fullmatch(term.head):
        return term._replace(head=term.head.rstrip("0").rstrip("."))
    return term


def _is_over_literal(term: Term) -> bool:
    return bool(term.args) and term.args[0].role == "literal"


def without_casts(term: Term) -> Term:
    """Return a term without its casts, and without the types that chose among overloads."""
    while term.args and term.head.startswith(CAST):
        term = term.args[0]
    head = by_value(term._replace(modifier="")).head
    if term.role != "literal":
        head = _SCHEMA_OF_OPERATOR.sub("", head)
    args = tuple(map(without_casts, term.args))
    if not args:
        head = repr((term.role, head))  # the column a must still differ from the literal 'a'
    return Term(head, args, unordered=term.unordered)


def _convert(term: Term, target: Type, scope: QueryScope) -> Term:
    """Convert a term that has another type than `target`."""
    source, types = term.type, scope.types
    if target.kind == TypeKind.PSEUDO and target is not types.unknown:
        # A parameter such as "any" or record takes a value as it is.
        is_null_row = term.role == "null" and target.name.name in ("record", "_record")
        return term._replace(type=target) if is_null_row else typed(term, scope)
    if target.parent:  # to a domain: opaque, since it runs the domain's checks
        return Term(CAST, (cast(term, target.base, scope),), target)
    if term.role == "null":
        return term._replace(type=target, modifier="")
    if source.parent:  # from a domain: by way of its base type
        return cast(Term(CAST, (term,), source.base, "pure"), target, scope)
    if term.role == "literal" and (source is types.unknown or _keeps_text(source, target, scope)):
        return _literal(term.head, target, scope)
    if term.head == ROW and source is types.record and target.kind == TypeKind.COMPOSITE:
        return _composite(term, target, scope)
    if term == Term("current_timestamp", (), source) and target.sql in _PARTS_OF_NOW:
        return Term(_PARTS_OF_NOW[target.sql], (), target)
    if not types.is_pure(source, target):
        return Term(CAST, (term,), target, "opaque")
    return Term(CAST, (term,), target, "cheap" if source.harmless and target.harmless else "pure")


def collate(term: Term, collation: str) -> Term:
    """Return `term COLLATE collation`."""
    # Braces in the name would be taken for slots when the head is printed.
    role: Role = "opaque" if "{" in collation or "}" in collation else "pure"
    return Term(COLLATE + collation, (term,), term.type, role, term.modifier)


def is_wider_time(source: Type, target: Type) -> bool:
    """Are these two types of date or time, of which `target` holds more?"""
    names = source.name.name, target.name.name
    return source.built_in and target.built_in and names in _WIDER_TIMES


def is_widened_time(term: Term) -> bool:
    """Is this a literal date or time, converted to a type that holds more?"""
    if term.role == "literal" or term.head != CAST:
        return False
    return term.args[0].role == "literal" and is_wider_time(term.args[0].type, term.type)


def _keeps_text(source: Type, target: Type, scope: QueryScope) -> bool:
    """Does a literal's text, read as the other type, give the converted value?"""
    if source in scope.types.integers:
        return target.built_in and target.name.name in _NUMBERS
    return _is_plain_string(source) and _is_plain_string(target)


def _is_plain_string(of_type: Type) -> bool:
    return of_type.verbatim and of_type.category == TypeCategory.STRING


def _literal(text: str, target: Type, scope: QueryScope) -> Term:
    """Return what a quoted text is as a value of `target`."""
    if target.kind == TypeKind.COMPOSITE:
        fields = tuple(_untyped(field, scope) for field in row_fields(text))
        return _composite(Term(ROW, fields), target, scope)
    if target.built_in and target.name.name.startswith("reg"):
        return Term(_object_name(text, target, scope), (), target)
    return Term(text, (), target, "literal")


def _untyped(text: str | None, scope: QueryScope) -> Term:
    if text is None:
        return Term("", (), scope.types.unknown, "null")
    return Term(text, (), scope.types.unknown, "literal")


def _object_name(text: str, reg_type: Type, scope: QueryScope) -> str:
    """Return one spelling for the object that a regclass or similar literal names."""
    type_name = reg_type.name.name
    if type_name == "regtype":
        return scope.types.spelled(text).type.sql
    if type_name not in _NAME_TYPES:
        return text
    # A declared relation comes qualified unless it is in the default schema; the rest may be bare.
    implied_schemas = scope.context.path[:2] if type_name == "regclass" else scope.context.path
    parts = split_name(text)[-2:]
    if len(parts) == 2 and parts[0] in implied_schemas:
        parts = parts[1:]
    return repr(parts)


def _composite(row: Term, target: Type, scope: QueryScope) -> Term:
    """Convert a row constructor to a composite type, field by field."""
    attributes = scope.context.columns(target).values()
    if len(attributes) != len(row.args):
        raise UnresolvedError(f"a row of {target}")
    fields = tuple(
        cast(field, attribute.type, scope, attribute.modifier)
        for field, attribute in zip(row.args, attributes, strict=True)
    )
    return Term(ROW, fields, target)
