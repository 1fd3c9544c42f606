"""The columns by which a parsed statement picks its rows."""

from collections.abc import Iterator
from typing import NamedTuple

from smrt_diag_postgres.syntax.parser import Node, strings, unwrap, walk

_RANGES = ("<", "<=", ">", ">=", "BETWEEN")


class Filter(NamedTuple):
    """A comparison of a column with a value."""

    tables: list[Node]  # the RangeVars that the column may belong to
    column: str
    is_equality: bool


def filters_by_query(tree: Node) -> Iterator[list[Filter]]:
    """Yield, for each query in a statement, the comparisons that all its rows must meet."""
    for _, query in walk(tree):
        if "whereClause" not in query:
            continue
        sources = [*query.get("fromClause", ()), *query.get("usingClause", ())]
        tables = [table for source in sources for table in _tables(source)]
        if "relation" in query:
            tables.append(query["relation"])
        conditions = _conjuncts(query["whereClause"])
        yield [found for condition in conditions if (found := _filter(condition, tables))]


def _tables(source: Node) -> list[Node]:
    kind, fields = unwrap(source)
    if kind == "JoinExpr":
        return _tables(fields["larg"]) + _tables(fields["rarg"])
    return [fields] if kind == "RangeVar" else []


def _conjuncts(condition: Node) -> list[Node]:
    kind, fields = unwrap(condition)
    if kind == "BoolExpr" and fields["boolop"] == "AND_EXPR":
        return [part for argument in fields["args"] for part in _conjuncts(argument)]
    return [condition]


def _filter(condition: Node, tables: list[Node]) -> Filter | None:
    comparison = condition.get("A_Expr")
    if not comparison or comparison["kind"] not in _KINDS or "lexpr" not in comparison:
        return None
    operator = strings(comparison["name"])[-1]
    column, value = comparison["lexpr"], comparison["rexpr"]
    if "ColumnRef" not in column and comparison["kind"] == "AEXPR_OP":
        column, value = value, column
    is_value = all(kind != "ColumnRef" for kind, _ in walk(value))
    if operator not in ("=", *_RANGES) or "ColumnRef" not in column or not is_value:
        return None
    parts = column["ColumnRef"]["fields"]
    if "String" not in parts[-1]:
        return None
    *qualifiers, name = strings(parts)
    if qualifiers:
        tables = [table for table in tables if _alias(table) == qualifiers[-1]]
    return Filter(tables, name, operator == "=")


def _alias(table: Node) -> str:
    name: str = table["alias"]["aliasname"] if "alias" in table else table["relname"]
    return name


_KINDS = ("AEXPR_OP", "AEXPR_OP_ANY", "AEXPR_IN", "AEXPR_BETWEEN")
