"""The SQL/XML and SQL/JSON constructs: many options, few rules about types."""

import json
from collections.abc import Iterator
from typing import Any

from smrt_diag_postgres.settle.analysis.calls import sort_key, window
from smrt_diag_postgres.settle.analysis.casts import cast, typed
from smrt_diag_postgres.settle.analysis.scope import Scope
from smrt_diag_postgres.settle.analysis.terms import Term, Type, group
from smrt_diag_postgres.settle.analysis.types import Typed
from smrt_diag_postgres.syntax.parser import Node

# By node kind or operation.
RESULT_TYPES = {
    **dict.fromkeys(("JsonArrayAgg", "JsonArrayConstructor", "JsonParseExpr"), "json"),
    **dict.fromkeys(("JsonObjectAgg", "JsonObjectConstructor", "JsonScalarExpr"), "json"),
    **dict.fromkeys(("JsonIsPredicate", "JSON_EXISTS_OP", "IS_DOCUMENT"), "bool"),
    **dict.fromkeys(("JsonSerializeExpr", "JSON_VALUE_OP", "XmlSerialize"), "text"),
    **{f"IS_XML{word}": "xml" for word in ("CONCAT", "ELEMENT", "FOREST", "PARSE", "PI", "ROOT")},
    "JSON_QUERY_OP": "jsonb",
}
# What the server prints or leaves out as it likes: each is the meaning of writing nothing.
_DEFAULTS = {
    "JS_FORMAT_DEFAULT",
    "JS_ENC_DEFAULT",
    "JSW_UNSPEC",
    "JSW_NONE",
    "JS_QUOTES_UNSPEC",
    "JS_QUOTES_KEEP",
}
_WRAPPERS = {"JsonKeyValue", "JsonValueExpr", "JsonArgument", "JsonTableColumn"}
_WRAPPERS |= {"ResTarget", "RangeTableFuncCol", "String"}


def document(kind: str, node: Node, default_type: str, scope: Scope) -> Term:
    parts = list(parts_of(node, scope))
    written = node.get("constructor", node).get("output", node).get("typeName")
    result = scope.types.named(written) if written else Typed(scope.types[default_type])
    jsonb = scope.types["jsonb"]
    if not written and kind.endswith(("Agg", "Constructor")) and _holds(parts, jsonb):
        result = Typed(jsonb)
    return Term(node.get("op", kind), tuple(parts), result.type, modifier=result.modifier)


def _holds(parts: list[Term], wanted: Type) -> bool:
    return any(part.head == "raw_expr" and part.args[0].type is wanted for part in parts)


def parts_of(node: Node, scope: Scope) -> Iterator[Term]:
    """Yield a node's expressions and options, each under the name of its field."""
    for key, value in sorted((_implied(node) | node).items()):
        if key.endswith("location") or key in ("output", "typeName"):
            continue
        for item in value if isinstance(value, list) else [value]:
            yield from _part(key, item, scope)


def _implied(node: Node) -> Node:
    """Return the fields that the server fills in from a column's name."""
    if column := node.get("val", {}).get("ColumnRef"):
        return {"name": column["fields"][-1].get("String", {}).get("sval")}
    if node.get("coltype") in ("JTC_REGULAR", "JTC_FORMATTED", "JTC_EXISTS"):
        path = f"$.{json.dumps(node['name'], ensure_ascii=False)}"
        return {"pathspec": {"string": {"A_Const": {"sval": {"sval": path}}}}}
    return {}


def _part(key: str, value: Any, scope: Scope) -> Iterator[Term]:
    if not isinstance(value, dict):
        if value not in _DEFAULTS and not str(value).startswith("json_table_path_"):
            yield group(f"{key}={value!r}")
        return
    kind = next(iter(value), "")
    if key == "over":
        yield window(value, scope)
    elif kind == "SortBy":
        yield sort_key(value[kind], scope.term, scope)
    elif key in ("on_empty", "on_error"):
        if value["btype"] not in ("JSON_BEHAVIOR_NULL", "JSON_BEHAVIOR_FALSE"):
            yield Term(key, tuple(parts_of(value, scope)), role="loose")
    elif kind in _WRAPPERS or not kind[:1].isupper():
        yield from parts_of(value[kind] if kind in _WRAPPERS else value, scope)
    else:
        yield group(key, [_operand(key, scope.term(value), scope)])


def _operand(key: str, term: Term, scope: Scope) -> Term:
    types = scope.types
    if key in ("pathspec", "string"):
        return cast(term, types["jsonpath"], scope)
    if term.role in ("literal", "null") and term.type is types["xml"]:
        return term._replace(type=types.text)
    # The server shows a conversion to text in some of these places and hides it in others.
    return cast(term, types.text, scope) if term.type is types["varchar"] else typed(term, scope)
