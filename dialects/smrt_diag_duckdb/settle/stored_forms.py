"""One form for the SQL that DuckDB's releases parse, and so store, each in their own way.

A file keeps a definition as the release that created it has parsed it. So the same statement can
come back as a different tree from the one that the installed release makes of it.
"""

from collections.abc import Callable
from typing import Any

from smrt_diag.text.sql_tokens import fold_ascii, unquote
from smrt_diag_duckdb.syntax.names import LEXER, dotted_name
from smrt_diag_duckdb.syntax.parser import Node, walk

_TAKES_LAMBDA = frozenset({
    "apply", "array_apply", "array_transform", "list_apply", "list_transform",
    "filter", "array_filter", "list_filter", "reduce", "array_reduce", "list_reduce",
})  # fmt: skip
_DIRECTIONS = ("ORDER_DEFAULT", "ASCENDING", "DESCENDING")
_NULL_ORDERS = {"ORDER_DEFAULT", "NULLS FIRST", "NULLS LAST"}


def in_one_form(tree: Any) -> Any:
    """Return a copy of a parse tree in which each node has passed `_REWRITES`, children first."""
    if isinstance(tree, list):
        return list(map(in_one_form, tree))
    if not isinstance(tree, dict):
        return tree
    node = {key: in_one_form(value) for key, value in tree.items()}
    for rewrite in _REWRITES:
        node = rewrite(node)
    return node


def with_plain_descriptions(sql: str) -> str:
    """Write each `SHOW t` as `DESCRIBE t`, and a name that is quoted twice with one pair of quotes.

    DuckDB 1.1 stores both words alike, and the table's name with its quotes.
    """
    spans = list(LEXER.token_spans(sql))
    tokens = [sql[start:end] for start, end in spans]
    for at in reversed(range(1, len(tokens) - 2)):
        word = fold_ascii(tokens[at])
        if tokens[at - 1] != "(" or word not in ("show", "describe", "summarize"):
            continue
        parts, end = dotted_name(tokens, at + 1)
        if parts and tokens[end : end + 1] == [")"]:
            name = "".join(tokens[at + 1 : end])
            name = unquote(name) if len(parts) == 1 and name.startswith('"""') else name
            verb = "DESCRIBE" if word == "show" else word
            sql = f"{sql[: spans[at][0]]}{verb} {name}{sql[spans[end][0] :]}"
    return sql


def _flat_union(node: Node) -> Node:
    """Make one node of a chain of like unions, which DuckDB 1 nests to the left or the right."""
    if node.get("setop_type") not in ("UNION", "UNION_BY_NAME"):
        return node
    operands: list[Node] = []
    for child in node["children"]:
        is_alike = all(child.get(key) == node[key] for key in ("setop_type", "setop_all"))
        is_bare = not child["modifiers"] and not child["cte_map"]["map"]
        operands += child["children"] if is_alike and is_bare else [child]
    return {**node, "children": operands}


def _if_as_case(node: Node) -> Node:
    match _arguments(node, "if"):
        case [condition, then, otherwise]:
            return {
                "class": "CASE",
                "type": "CASE_EXPR",
                "alias": node["alias"],
                "case_checks": [{"when_expr": condition, "then_expr": then}],
                "else_expr": otherwise,
            }
    return node


def _sorted_list_as_ordered(node: Node) -> Node:
    """Turn back DuckDB 1's `list_sort(list(x), ...)` for `list(x ORDER BY x)`."""
    match _arguments(node, "list_sort"):
        case [inner, {"literal": {"text": direction}}, {"literal": {"text": nulls}}]:
            values = _arguments(inner, "list")
            nulls = nulls.replace("NULLS_", "NULLS ")
            if len(values) == 1 and direction in _DIRECTIONS and nulls in _NULL_ORDERS:
                order = {"type": direction, "null_order": nulls, "expression": values[0]}
                ordering = {**inner["order_bys"], "orders": [order]}
                return {**inner, "alias": node["alias"], "order_bys": ordering}
    return node


def _arrow_as_lambda(node: Node) -> Node:
    """Mark an arrow as a lambda where a function takes one. Elsewhere it is JSON's operator."""
    if fold_ascii(node.get("function_name", "")) not in _TAKES_LAMBDA:
        return node
    arguments = [argument["expression"] for argument in node.get("arguments", ())]
    is_method = node["qualified_name"]["path"][:-1] not in ([], ["main"])  # as `tags.filter(...)`
    position = 0 if is_method else 1
    if position < len(arguments) and arguments[position]["class"] == "LAMBDA":
        function = arguments[position]
        names = _arguments(function["lhs"], "row")
        parameters = names[0] if len(names) == 1 else function["lhs"]
        arguments[position] = {**function, "lhs": parameters, "syntax_type": "LAMBDA_KEYWORD"}
    return _with_arguments(node, arguments)


def _plain_comprehension(node: Node) -> Node:
    """Write `[r FOR x IN l IF c]` as DuckDB 1 does: a filter, and then a transformation.

    DuckDB 2 packs `c` and `r` into a struct for each element, filters those, and unpacks them.
    """
    match _arguments(node, "list_apply"):
        case [filtered, unpack] if _extracts(unpack, "result"):
            pass
        case _:
            return node
    match _arguments(filtered, "list_filter"):
        case [packed, test] if _extracts(test, "filter"):
            pass
        case _:
            return node
    match _arguments(packed, "list_apply"):
        case [source, {"expr": {"function_name": "struct_pack"} as fields} as pack]:
            if [field["name"] for field in fields["arguments"]] == ["filter", "result"]:
                condition, result = ({**e, "alias": ""} for e in _arguments(fields, "struct_pack"))
                kept = _with_arguments(filtered, [source, {**pack, "expr": condition}])
                return _with_arguments(node, [kept, {**pack, "expr": result}])
    return node


def _extracts(function: Node, field: str) -> bool:
    """Say whether a node is `lambda e: struct_extract(e, field)`."""
    match _arguments(function.get("expr") or {}, "struct_extract"):
        case [struct, {"literal": {"text": name}}]:
            return bool(struct == function.get("lhs") and name == field)
    return False


def _unpivoted_names(node: Node) -> Node:
    """Read the strings in UNPIVOT's list as the columns that they name."""
    if node.get("unpivot_names") and "entries" in node:
        return {**node, "entries": list(map(_unpivoted_entry, node["entries"]))}
    return node


def _unpivoted_entry(node: Node) -> Node:
    if not (entry := node["star_expr"]):
        return node
    if members := _arguments(entry, "row"):
        entry = _with_arguments(entry, list(map(_as_column, members)))
    return {**node, "star_expr": {**_as_column(entry), "alias": ""}}


def _as_column(node: Node) -> Node:
    if node.get("literal", {}).get("kind") != "STRING":
        return node
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [node["literal"]["text"]]}


def _array_of_first_column(node: Node) -> Node:
    """Early releases store `ARRAY(SELECT ...)` with `COLUMNS(*)` for its one column, `#1`."""
    if node.get("subquery_type") == "SCALAR":
        for call in walk(node["subquery"]["node"].get("select_list")):
            match _arguments(call, "array_agg"):
                case [{"class": "STAR", "columns": True, "expr": None, "exclude_list": []}]:
                    kind = "POSITIONAL_REFERENCE"
                    call |= _with_arguments(call, [{"class": kind, "type": kind, "index": 1}])
    return node


def _sorted_exclusions(node: Node) -> Node:
    """A star's EXCLUDE list is kept as a set, and comes back in any order."""
    keys = node.keys() & {"exclude_list", "qualified_exclude_list"}
    return node | {key: sorted(node[key], key=lambda name: fold_ascii(repr(name))) for key in keys}


def _without_hint(node: Node) -> Node:
    """DuckDB 1.5 does not store whether a common table is MATERIALIZED."""
    return {**node, "materialized": None} if "materialized" in node else node


def _arguments(node: Node, function: str) -> list[Node]:
    """Return the arguments of a call of this function, and none for any other node."""
    if node.get("class") != "FUNCTION" or fold_ascii(node["function_name"]) != function:
        return []
    return [argument["expression"] for argument in node["arguments"]]


def _with_arguments(call: Node, expressions: list[Node]) -> Node:
    pairs = zip(call.get("arguments", ()), expressions, strict=True)
    return {**call, "arguments": [{**old, "expression": new} for old, new in pairs]}


_REWRITES: tuple[Callable[[Node], Node], ...] = (
    _flat_union,
    _if_as_case,
    _sorted_list_as_ordered,
    _arrow_as_lambda,
    _plain_comprehension,
    _unpivoted_names,
    _array_of_first_column,
    _sorted_exclusions,
    _without_hint,
)
