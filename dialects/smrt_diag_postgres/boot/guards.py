"""Working out a DO block's conditions and constant strings from the schema built so far."""

import operator
import re
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import Any

from smrt_diag.model import Name
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_postgres.boot.guard_catalog import CATALOGS, Row
from smrt_diag_postgres.boot.state import RefusedError, State
from smrt_diag_postgres.syntax.names import CATALOG, qualified, quote, split_name
from smrt_diag_postgres.syntax.parser import (
    Node,
    name_parts,
    scalar,
    string_constant,
    strings,
    unwrap,
)

_LARGEST_JOIN = 100_000
_OPERATORS: dict[str, Callable[[Any, Any], object]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "||": operator.add,
}
_FORMATS: dict[str, Callable[[str], str]] = {"s": str, "I": quote, "L": quote_string}
_QUERY_FIELDS = frozenset({"targetList", "fromClause", "whereClause", "limitOption", "op"})

Rows = dict[str, Row]  # the current row of each FROM entry, by alias


class UnknowableError(Exception):
    """The value depends on data, on roles, or on SQL that is not worked out here."""


def evaluate(state: State, expression: Node, rows: Rows) -> object:
    """Return an expression's value, with None for NULL, or raise `UnknowableError`."""
    kind, fields = unwrap(expression)
    if kind == "A_Const":
        return _constant(expression)
    if kind == "ColumnRef":
        return _column(fields, rows)
    if kind == "A_ArrayExpr":
        return [evaluate(state, element, rows) for element in fields.get("elements", ())]
    if kind == "BoolExpr":
        return _logic(state, fields, rows)
    if kind == "NullTest":
        is_null = evaluate(state, fields["arg"], rows) is None
        return is_null if fields["nulltesttype"] == "IS_NULL" else not is_null
    if kind == "A_Expr" and "lexpr" in fields:
        return _operation(state, fields, rows)
    if kind == "SubLink":
        return _subquery(state, fields, rows)
    if kind == "TypeCast":
        target = strings(fields["typeName"]["names"])[-1]
        return _cast(state, evaluate(state, fields["arg"], rows), target)
    if kind == "FuncCall":
        arguments = [evaluate(state, argument, rows) for argument in fields.get("args", ())]
        return _call(state, strings(fields["funcname"])[-1], arguments)
    if kind == "SQLValueFunction" and fields["op"] == "SVFOP_CURRENT_SCHEMA":
        return state.creation_schema()
    raise UnknowableError


def _constant(expression: Node) -> object:
    fields, text = expression["A_Const"], scalar(expression)
    if "ival" in fields:
        return int(text)
    if "boolval" in fields:
        return text == "true"
    return None if "isnull" in fields else text


def _column(reference: Node, rows: Rows) -> object:
    if "String" in reference["fields"][-1]:
        *alias, name = strings(reference["fields"])
        for row in [rows.get(alias[-1], {})] if alias else reversed(rows.values()):
            if name in row:
                return row[name]
    raise UnknowableError


def _logic(state: State, fields: Node, rows: Rows) -> bool | None:
    """Work out AND, OR or NOT. One operand that decides is enough, though others are unknown."""
    if fields["boolop"] == "NOT_EXPR":
        value = evaluate(state, fields["args"][0], rows)
        return None if value is None else not value
    deciding: bool = fields["boolop"] == "OR_EXPR"
    values, is_known = [], True
    for argument in fields["args"]:
        try:
            values.append(evaluate(state, argument, rows))
        except UnknowableError:
            is_known = False
        if deciding in values:
            return deciding
    if not is_known:
        raise UnknowableError
    return None if None in values else not deciding


def _apply(symbol: str, left: object, right: object) -> object:
    if left is None or right is None:
        return None
    if symbol not in _OPERATORS or type(left) is not type(right):
        raise UnknowableError
    return _OPERATORS[symbol](left, right)


def _operation(state: State, fields: Node, rows: Rows) -> object:
    symbol, left = strings(fields["name"])[-1], evaluate(state, fields["lexpr"], rows)
    if fields["kind"] == "AEXPR_OP":
        return _apply(symbol, left, evaluate(state, fields["rexpr"], rows))
    if fields["kind"] == "AEXPR_IN":
        items = (evaluate(state, item, rows) for item in fields["rexpr"]["List"]["items"])
        return (any if symbol == "=" else all)(_apply(symbol, left, item) for item in items)
    raise UnknowableError


def _find(state: State, target: str, text: str) -> Name | str | None:
    """Return what stands for the OID that a cast to a reg type looks up, or None."""
    parts = split_name(text)
    if target == "regnamespace":
        return (
            parts[0]
            if parts[0] in (*state.base_path, "public") or state.has_schema(parts[0])
            else None
        )
    if target == "regclass":
        name = state.locate("relation", parts)
        return name if state.has_relation(name) else None
    name = state.resolve("type", parts)
    return name if state.declares("type", name) else None


def _cast(state: State, value: object, target: str) -> object:
    if target in ("regclass", "regtype", "regnamespace") and isinstance(value, str):
        if found := _find(state, target, value):
            return found
        condition = "undefined_table" if target == "regclass" else "undefined_object"
        raise RefusedError(condition, f"no script creates {value}")
    if target == "text" and isinstance(value, Name):
        is_visible = value.schema in state.path
        return quote(value.name) if is_visible else qualified(value)
    if target == "text" and isinstance(value, list):
        return value
    if target in ("text", "name", "oid", "regclass", "regtype") and isinstance(value, str | Name):
        return value
    raise UnknowableError


def _call(state: State, function: str, arguments: list[object]) -> object:
    match function, arguments:
        case "current_schema", []:
            return state.creation_schema()
        case "to_regclass" | "to_regtype" | "to_regnamespace", [str(text)]:
            return _find(state, function.removeprefix("to_"), text)
        case "lower", [str(text)]:
            return text.lower()
        case "quote_ident", [str(text)]:
            return quote(text)
        case "format", [str(template), *values]:
            return _format(template, values)
        case "pg_table_is_visible" | "pg_type_is_visible", [Name(schema, _)]:
            return schema in state.path
    raise UnknowableError


def _format(template: str, values: list[object]) -> str:
    following = 0

    def fill(slot: re.Match[str]) -> str:
        nonlocal following
        if slot[0] == "%%":
            return "%"
        following = int(slot[1] or following + 1)
        value = values[following - 1] if 0 < following <= len(values) else None
        if slot[2] not in _FORMATS or not isinstance(value, str):
            raise UnknowableError
        return _FORMATS[slot[2]](value)

    return re.sub(r"%(?:(\d+)\$)?(.?)", fill, template)


def _subquery(state: State, link: Node, outer: Rows) -> object:
    query = link["subselect"]["SelectStmt"]
    if not query.keys() - {"limitCount"} <= _QUERY_FIELDS:
        raise UnknowableError
    matches = list(_matches(state, query, outer))
    target = query.get("targetList", [{}])[0].get("ResTarget", {}).get("val", {})
    is_count = strings(target.get("FuncCall", {}).get("funcname")) == ["count"]
    if link["subLinkType"] == "EXISTS_SUBLINK" and "FuncCall" not in target:
        return bool(matches)
    if link["subLinkType"] == "EXPR_SUBLINK" and is_count and target["FuncCall"].get("agg_star"):
        return len(matches)
    if link["subLinkType"] == "EXPR_SUBLINK" and target and not is_count and len(matches) < 2:
        return evaluate(state, target, matches[0]) if matches else None
    raise UnknowableError


def _matches(state: State, query: Node, outer: Rows) -> Iterator[Rows]:
    """Yield each combination of catalog rows that a query's conditions accept."""
    tables: list[Node] = []
    conditions = [query["whereClause"]] if "whereClause" in query else []
    pending = list(query.get("fromClause", ()))
    while pending:
        kind, fields = unwrap(pending.pop(0))
        if kind == "JoinExpr" and fields["jointype"] == "JOIN_INNER" and "quals" in fields:
            pending[:0] = (fields["larg"], fields["rarg"])
            conditions.append(fields["quals"])
        elif kind == "RangeVar" and _catalog_name(fields) in CATALOGS:
            tables.append(fields)
        else:
            raise UnknowableError
    sources = {}
    for table in tables:
        alias = table.get("alias", {}).get("aliasname", table["relname"])
        hints = _hints(conditions, alias, is_alone=len(tables) == 1)
        candidates = CATALOGS[_catalog_name(table)](state, hints)
        sources[alias] = [r for r in candidates if all(r.get(c, v) == v for c, v in hints.items())]
        if not sources[alias]:
            return
    if prod(map(len, sources.values())) > _LARGEST_JOIN:
        raise UnknowableError
    whole = {"boolop": "AND_EXPR", "args": conditions}
    for combination in product(*sources.values()):
        rows = outer | dict(zip(sources, combination, strict=True))
        if _logic(state, whole, rows):
            yield rows


def _catalog_name(table: Node) -> str:
    return ".".join(name_parts(table)).removeprefix(f"{CATALOG}.")


def _hints(conditions: list[Node], alias: str, *, is_alone: bool) -> dict[str, object]:
    """Return the strings that the conditions demand of one table's name columns."""
    hints: dict[str, object] = {}
    for kind, fields in map(unwrap, conditions):
        if kind == "BoolExpr" and fields["boolop"] == "AND_EXPR":
            hints |= _hints(fields["args"], alias, is_alone=is_alone)
        elif fields.get("kind") == "AEXPR_OP" and strings(fields["name"]) == ["="]:
            parts = fields.get("lexpr", {}).get("ColumnRef", {}).get("fields", [{}])
            text = string_constant(fields["rexpr"])
            if text is not None and "String" in parts[-1]:
                *qualifier, column = strings(parts)
                if column.endswith("name") and (is_alone or qualifier == [alias]):
                    hints[column] = text
    return hints
