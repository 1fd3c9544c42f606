"""The SQL/XML and SQL/JSON constructs: many options, few rules about types."""

import json
from collections.abc import Iterator
from typing import Any

from smrt_diag_postgres.settle.analysis.calls import sort_key, window
from smrt_diag_postgres.settle.analysis.casts import cast, typed
from smrt_diag_postgres.settle.analysis.scope import QueryScope
from smrt_diag_postgres.settle.analysis.terms import Term, Type, group
from smrt_diag_postgres.settle.analysis.types import Typed
from smrt_diag_postgres.syntax.parser import Node

# The type of each construct without a RETURNING clause, by its node's operation or else its kind.
RESULT_TYPES = {
    "IS_DOCUMENT": "bool",
    "IS_XMLCONCAT": "xml",
    "IS_XMLELEMENT": "xml",
    "IS_XMLFOREST": "xml",
    "IS_XMLPARSE": "xml",
    "IS_XMLPI": "xml",
    "IS_XMLROOT": "xml",
    "JSON_EXISTS_OP": "bool",
    "JSON_QUERY_OP": "jsonb",
    "JSON_VALUE_OP": "text",
    "JsonArrayAgg": "json",
    "JsonArrayConstructor": "json",
    "JsonIsPredicate": "bool",
    "JsonObjectAgg": "json",
    "JsonObjectConstructor": "json",
    "JsonParseExpr": "json",
    "JsonScalarExpr": "json",
    "JsonSerializeExpr": "text",
    "XmlSerialize": "text",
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
_DEFAULT_BEHAVIOURS = ("JSON_BEHAVIOR_NULL", "JSON_BEHAVIOR_FALSE")  # ON EMPTY and ON ERROR
_GENERATED_PATH_NAME = "json_table_path_"  # with a number, for a path that was given no name
# Kinds of node that are no expression, but only hold other fields.
_WRAPPERS = {
    "JsonArgument",
    "JsonKeyValue",
    "JsonTableColumn",
    "JsonValueExpr",
    "RangeTableFuncCol",
    "ResTarget",
    "String",
}


def document(kind: str, node: Node, default_type: str, scope: QueryScope) -> Term:
    """Read a construct of `RESULT_TYPES`, whose entry there is `default_type`."""
    parts = list(parts_of(node, scope))
    jsonb = scope.types["jsonb"]
    if type_name := _written_type(node):
        result = scope.types.named(type_name)
    elif kind.endswith(("Agg", "Constructor")) and _has_value_of_type(parts, jsonb):
        result = Typed(jsonb)  # one jsonb value makes the whole array or object jsonb
    else:
        result = Typed(scope.types[default_type])
    return Term(node.get("op", kind), tuple(parts), result.type, modifier=result.modifier)


def _written_type(node: Node) -> Node | None:
    """Return the TypeName of a RETURNING clause, or of XMLSERIALIZE's AS."""
    constructor = node.get("constructor", node)  # an aggregate has its clauses one level down
    output = constructor.get("output", node)
    type_name: Node | None = output.get("typeName")
    return type_name


def _has_value_of_type(parts: list[Term], wanted: Type) -> bool:
    return any(part.head == "raw_expr" and part.args[0].type is wanted for part in parts)


def parts_of(node: Node, scope: QueryScope) -> Iterator[Term]:
    """Yield a node's expressions and options, each under the name of its field."""
    fields = _implied(node) | node
    for key, value in sorted(fields.items()):
        if key.endswith("location") or key in ("output", "typeName"):
            continue
        items = value if isinstance(value, list) else [value]
        for item in items:
            yield from _part(key, item, scope)


def _implied(node: Node) -> Node:
    """Return the fields that the server fills in from a column's name."""
    if column := node.get("val", {}).get("ColumnRef"):  # XMLFOREST(a) is XMLFOREST(a AS a)
        return {"name": column["fields"][-1].get("String", {}).get("sval")}
    if node.get("coltype") in ("JTC_REGULAR", "JTC_FORMATTED", "JTC_EXISTS"):
        # A column of JSON_TABLE without a PATH reads the member of its own name.
        path = f"$.{json.dumps(node['name'], ensure_ascii=False)}"
        return {"pathspec": {"string": {"A_Const": {"sval": {"sval": path}}}}}
    return {}


def _part(key: str, value: Any, scope: QueryScope) -> Iterator[Term]:
    """Yield the terms for one field of a node, or for one item of a field that is a list."""
    if not isinstance(value, dict):
        if value not in _DEFAULTS and not str(value).startswith(_GENERATED_PATH_NAME):
            yield group(f"{key}={value!r}")
        return
    kind = next(iter(value), "")
    if key == "over":
        yield window(value, scope)
    elif kind == "SortBy":
        yield sort_key(value[kind], scope.term, scope)
    elif key in ("on_empty", "on_error"):
        if value["btype"] not in _DEFAULT_BEHAVIOURS:
            yield Term(key, tuple(parts_of(value, scope)), role="loose")
    elif kind in _WRAPPERS:
        yield from parts_of(value[kind], scope)
    elif kind[:1].isupper():  # the kind of an expression's node
        yield group(key, [_operand(key, scope.term(value), scope)])
    else:  # a node whose kind is fixed comes as its bare fields
        yield from parts_of(value, scope)


def _operand(key: str, term: Term, scope: QueryScope) -> Term:
    """Return an expression of the field `key`, with one type however it was written."""
    types = scope.types
    if key in ("pathspec", "string"):
        return cast(term, types["jsonpath"], scope)
    if term.role in ("literal", "null") and term.type is types["xml"]:
        return term._replace(type=types.text)
    # The server shows a conversion to text in some of these places and hides it in others.
    return cast(term, types.text, scope) if term.type is types["varchar"] else typed(term, scope)
