"""The names that PostgreSQL makes up for constraints, indexes, sequences and result columns."""

from collections.abc import Callable, Iterable
from itertools import count

from smrt_diag.model import Name
from smrt_diag_postgres.boot.state import State
from smrt_diag_postgres.syntax import Node, strings, unwrap

NAME_BYTES = 63
UNNAMED_COLUMN = "?column?"

_FIXED_NAMES = {
    "A_ArrayExpr": "array",
    "RowExpr": "row",
    "CoalesceExpr": "coalesce",
    "GroupingFunc": "grouping",
    "XmlSerialize": "xmlserialize",
    "JsonObjectConstructor": "json_object",
    "JsonArrayConstructor": "json_array",
    "JsonObjectAgg": "json_objectagg",
    "JsonArrayAgg": "json_arrayagg",
}
_SUBLINK_NAMES = {"EXISTS_SUBLINK": "exists", "ARRAY_SUBLINK": "array"}


def truncate(name: str, size: int = NAME_BYTES) -> str:
    return name.encode()[:size].decode(errors="ignore")


def made_up_name(table: str, columns: Iterable[str], label: str) -> str:
    """Join the parts, shortening the longer of the first two until the name fits."""
    joined = "_".join(columns)
    room = NAME_BYTES - len(label) - 1 - bool(joined)
    table_size, joined_size = len(table.encode()), len(joined.encode())
    while table_size + joined_size > room:
        if table_size > joined_size:
            table_size -= 1
        else:
            joined_size -= 1
    return "_".join(
        filter(None, (truncate(table, table_size), truncate(joined, joined_size), label))
    )


def _first_free(table: Name, columns: list[str], label: str, taken: Callable[[str], bool]) -> str:
    names = (made_up_name(table.name, columns, f"{label}{number or ''}") for number in count())
    return next(name for name in names if not taken(name))


def _has_constraint(state: State, schema: str, name: str) -> bool:
    return any(relation.name.schema == schema for relation in state.constraints.get(name, ()))


def constraint_name(state: State, table: Name, columns: list[str], label: str) -> str:
    return _first_free(table, columns, label, lambda n: _has_constraint(state, table.schema, n))


def relation_name(state: State, table: Name, columns: list[str], label: str) -> str:
    """Name an index or a sequence. A constraint's index avoids other constraints' names too."""

    def taken(name: str) -> bool:
        if state.declares("relation", Name(table.schema, name)):
            return True
        return label not in ("idx", "seq") and _has_constraint(state, table.schema, name)

    return _first_free(table, columns, label, taken)


def distinct(names: Iterable[str]) -> list[str]:
    result: list[str] = []
    for name in names:
        result.append(next(n for i in count() if (n := f"{name}{i or ''}") not in result))
    return result


def column_name(expression: Node) -> str | None:
    """Return the name that an expression gives to its column."""
    kind, fields = unwrap(expression)
    if kind == "TypeCast":
        return _firm_name(expression) or strings(fields["typeName"]["names"])[-1]
    return _firm_name(expression) or ("case" if kind == "CaseExpr" else None)


def _firm_name(expression: Node) -> str | None:
    kind, fields = unwrap(expression)
    if kind in ("ColumnRef", "FuncCall", "A_Indirection"):
        parts = fields.get("fields") or fields.get("funcname") or fields["indirection"]
        if names := strings([part for part in parts if "String" in part]):
            return names[-1]
    if kind in ("TypeCast", "CollateClause", "A_Indirection", "CaseExpr"):
        inner = fields.get("defresult" if kind == "CaseExpr" else "arg")
        return _firm_name(inner) if inner else None
    if kind in ("MinMaxExpr", "SQLValueFunction", "XmlExpr", "JsonFuncExpr"):
        word: str = fields["op"].lower()
        word = word.removeprefix("is_").removeprefix("svfop_")
        return word.removesuffix("_n").removesuffix("_op")
    if kind == "SubLink" and fields["subLinkType"] == "EXPR_SUBLINK":
        targets = first_select(fields["subselect"]["SelectStmt"]).get("targetList")
        return target_name(targets[0]["ResTarget"]) if targets else None
    if kind == "SubLink":
        return _SUBLINK_NAMES.get(fields["subLinkType"])
    return "nullif" if fields.get("kind") == "AEXPR_NULLIF" else _FIXED_NAMES.get(kind)


def target_name(target: Node) -> str:
    return target.get("name") or column_name(target["val"]) or UNNAMED_COLUMN


def first_select(query: Node) -> Node:
    """Return the branch of a set operation that names its columns."""
    while "larg" in query:
        query = query["larg"]
    return query
