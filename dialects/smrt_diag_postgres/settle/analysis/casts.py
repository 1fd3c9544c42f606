"""Literals and conversions, in one form whether the text or the server asked for them."""

import re
from collections.abc import Sequence
from contextlib import suppress

from smrt_diag_postgres.settle.analysis.scope import Scope
from smrt_diag_postgres.settle.analysis.terms import (
    Role,
    Term,
    Type,
    UnresolvedError,
    construct,
    slots,
)
from smrt_diag_postgres.settle.analysis.values import row_fields
from smrt_diag_postgres.syntax.names import split_name
from smrt_diag_postgres.syntax.parser import Node, scalar

ARRAY = "ARRAY["
CAST = "{}::{type}"
COLLATE = "{} COLLATE "
ROW = "ROW"

_NUMBERS = ("int2", "int4", "int8", "numeric", "float4", "float8")
_WIDER_TIMES = {("date", "timestamp"), ("date", "timestamptz"), ("timestamp", "timestamptz")}
_PARTS_OF_NOW = {"pg_catalog.date": "current_date", 'pg_catalog."timestamp"': "localtimestamp"}
_CHEAP_MODIFIER = re.compile(r"\d{1,5}(,-?\d{1,4})?")  # a longer char(n) is costly to pad
_SCHEMA_OF_OPERATOR = re.compile(r"(?<=OPERATOR\()[^.]+\.")
_PLAIN_DECIMAL = re.compile(r"-?\d+\.\d*")


def constant(node: Node, scope: Scope) -> Term:
    types = scope.types
    if node.get("isnull"):
        return Term("", (), types.unknown, "null")
    if "bsval" in node:
        return Term(node["bsval"]["bsval"], (), types["bit"], "literal")
    text = scalar({"A_Const": node})
    if "sval" in node or "boolval" in node:
        return Term(text, (), types.unknown if "sval" in node else types.boolean, "literal")
    with suppress(ValueError):
        number = int(text, 10 if text.lstrip("-").isdigit() else 0)
        for name, bits in (("int4", 31), ("int8", 63)):
            if -(2**bits) <= number < 2**bits:
                return Term(str(number), (), types[name], "literal")
    return Term(text, (), types["numeric"], "literal")


def cast(term: Term, target: Type, scope: Scope, modifier: str = "") -> Term:
    if term.args and term.head.startswith(COLLATE):
        inner = cast(term.args[0], target, scope, modifier)
        return collate(inner, term.head.removeprefix(COLLATE)) if inner.type.collatable else inner
    is_cheap = bool(modifier and _CHEAP_MODIFIER.fullmatch(modifier))
    if is_cheap and term.type is scope.types.unknown and target is scope.types["interval"]:
        return term._replace(type=target, modifier=modifier)  # it decides how the text is read
    if is_array(term) and target.element:
        return array(term.args, target, scope, modifier)
    if term.type is not target:
        term = _convert(term, target, scope)
    if not modifier or modifier == term.modifier:
        return term
    role: Role = "cheap" if is_cheap and target.harmless else "opaque"
    return Term(f"{CAST}({modifier})", (term,), target, role, modifier)


def typed(term: Term, scope: Scope) -> Term:
    """Make text of a literal to which nothing else gives a type."""
    return cast(term, scope.types.text, scope) if term.type is scope.types.unknown else term


def condition(node: Node, scope: Scope) -> Term:
    return cast(scope.term(node), scope.types.boolean, scope)


def unify(terms: Sequence[Term], scope: Scope) -> list[Term]:
    common = scope.types.common([term.type for term in terms])
    return [cast(term, common, scope) for term in terms]


def shared_modifier(terms: Sequence[Term]) -> str:
    return terms[0].modifier if len({term.modifier for term in terms}) == 1 else ""


def array(elements: Sequence[Term], result: Type, scope: Scope, modifier: str = "") -> Term:
    nested = any(element.type.element for element in elements)
    member = result if nested else result.element or result
    members = [cast(element, member, scope, modifier) for element in elements]
    built = construct(f"{ARRAY}{slots(len(members))}]::{{type}}", members, result)
    return built._replace(modifier=shared_modifier(members))


def is_array(term: Term) -> bool:
    return term.role != "literal" and term.head.startswith(ARRAY)


def by_value(term: Term) -> Term:
    """Drop a constant's trailing zeros or type modifier, where only its value counts."""
    if term.modifier and "literal" in (term.role, *(arg.role for arg in term.args[:1])):
        return Term(CAST, (term,), term.type, "cheap" if term.type.harmless else "opaque")
    if term.role == "literal" and term.type.category == "N" and _PLAIN_DECIMAL.fullmatch(term.head):
        return term._replace(head=term.head.rstrip("0").rstrip("."))
    return term


def without_casts(term: Term) -> Term:
    """Return a term's shape, without the types that select among namesakes."""
    while term.args and term.head.startswith(CAST):
        term = term.args[0]
    head = by_value(term._replace(modifier="")).head
    if term.role != "literal":
        head = _SCHEMA_OF_OPERATOR.sub("", head)
    args = tuple(map(without_casts, term.args))
    return Term(head if args else repr((term.role, head)), args, unordered=term.unordered)


def _convert(term: Term, target: Type, scope: Scope) -> Term:
    source, types = term.type, scope.types
    if target.kind == "p" and target is not types.unknown:
        is_null_row = term.role == "null" and target.name.name in ("record", "_record")
        return term._replace(type=target) if is_null_row else typed(term, scope)
    if target.parent:
        return Term(CAST, (cast(term, target.base, scope),), target)  # runs the domain's checks
    if term.role == "null":
        return term._replace(type=target, modifier="")
    if source.parent:
        return cast(Term(CAST, (term,), source.base, "pure"), target, scope)
    if term.role == "literal" and (source is types.unknown or _keeps_text(source, target, scope)):
        return _literal(term.head, target, scope)
    if term.head == ROW and source is types.record and target.kind == "c":
        return _composite(term, target, scope)
    if term == Term("current_timestamp", (), source) and target.sql in _PARTS_OF_NOW:
        return Term(_PARTS_OF_NOW[target.sql], (), target)
    if not types.is_pure(source, target):
        return Term(CAST, (term,), target)
    return Term(CAST, (term,), target, "cheap" if source.harmless and target.harmless else "pure")


def collate(term: Term, collation: str) -> Term:
    # Braces in the name would be taken for slots when the head is printed.
    role: Role = "opaque" if "{" in collation or "}" in collation else "pure"
    return Term(COLLATE + collation, (term,), term.type, role, term.modifier)


def is_wider_time(source: Type, target: Type) -> bool:
    names = source.name.name, target.name.name
    return source.built_in and target.built_in and names in _WIDER_TIMES


def is_widened_time(term: Term) -> bool:
    """Is this a literal date or time, converted to a type that holds more?"""
    if term.role == "literal" or term.head != CAST:
        return False
    return term.args[0].role == "literal" and is_wider_time(term.args[0].type, term.type)


def _keeps_text(source: Type, target: Type, scope: Scope) -> bool:
    """Does a literal's text, read as the other type, give the converted value?"""
    if source in scope.types.integers:
        return target.built_in and target.name.name in _NUMBERS
    return all(found.verbatim and found.category == "S" for found in (source, target))


def _literal(text: str, target: Type, scope: Scope) -> Term:
    if target.kind == "c":
        unknown = scope.types.unknown
        fields = (
            Term(field or "", (), unknown, "null" if field is None else "literal")
            for field in row_fields(text)
        )
        return _composite(Term(ROW, tuple(fields)), target, scope)
    if target.built_in and target.name.name.startswith("reg"):
        return Term(_object_name(text, target, scope), (), target)
    return Term(text, (), target, "literal")


def _object_name(text: str, kind: Type, scope: Scope) -> str:
    """Spell the object that a regclass or similar literal names."""
    if kind.name.name == "regtype":
        return scope.types.spelled(text).type.sql
    if kind.name.name not in ("regclass", "regconfig", "regdictionary", "regproc", "regcollation"):
        return text
    parts = split_name(text)
    # A declared relation comes qualified unless it is in the default schema; the rest may be bare.
    implied = scope.context.path[:2] if kind.name.name == "regclass" else scope.context.path
    return repr(parts[-1:] if parts[-2:-1] and parts[-2] in implied else parts[-2:])


def _composite(row: Term, target: Type, scope: Scope) -> Term:
    attributes = scope.context.columns(target).values()
    if len(attributes) != len(row.args):
        raise UnresolvedError(f"a row of {target}")
    fields = zip(row.args, attributes, strict=True)
    return Term(
        ROW, tuple(cast(term, t, scope, modifier) for term, (t, modifier) in fields), target
    )
