"""DuckDB 1's parse trees in the form of DuckDB 2's, which is the one that `settle` reads.

Each function converts one node, whose children are already converted. No field is dropped unless
another says the same, so trees that differ still differ.
"""

from typing import Any

Node = dict[str, Any]

_LITERAL_KINDS = {"VARCHAR": "STRING"}


def to_new_form(node: Node) -> Node:
    if node.get("type") == "CTE_NODE":  # it repeats the common tables of the query that it wraps
        query: Node = node["child"]
        return query
    if node.keys() == {"id", "type_info"}:
        return _type(node)
    if node.get("type") == "SET_OPERATION_NODE" and not node.get("children"):
        node["children"] = [node.pop("left"), node.pop("right")]
    if node.get("class") == "CONSTANT":
        return {**node, "literal": _literal(node["value"])}
    if node.get("class") == "CAST":
        node["type_expr"] = node.pop("cast_type")
    if node.get("class") == "FUNCTION":
        children = node.pop("children")
        node["arguments"] = [{"name": child["alias"], "expression": child} for child in children]
    if "function_name" in node:
        node["qualified_name"] = _name(node["catalog"], node["schema"], node["function_name"])
    if "table_name" in node:
        path = (node.get("catalog_name"), node.get("schema_name"), node["table_name"])
        node["qualified_name"] = _name(*path)
    return node


def to_old_form(node: Node) -> Node:
    """Give back the fields that DuckDB 1 needs to print a node. It ignores the others."""
    if node.get("class") == "CAST":
        node["cast_type"] = node.pop("type_expr")
    if node.get("class") == "FUNCTION":
        node["children"] = [argument["expression"] for argument in node.pop("arguments")]
    return node


def _type(node: Node) -> Node:
    details = node["type_info"] or {}
    if node["id"] in ("USER", "UNBOUND"):  # as 1.4 and 1.5 call a type that is given by name
        own_name = details.get("user_type_name") or details.get("name")
        name = _name(details.get("catalog"), details.get("schema"), own_name)
    else:
        name = _name(node["id"])
    return {**node, "class": "TYPE", "type": "TYPE", "alias": "", "qualified_name": name}


def _literal(value: Node) -> Node:
    """Only the text of a string or an integer is read; any other need only be distinct."""
    kind = value["type"]["id"]
    is_plain = kind in ("VARCHAR", "INTEGER") and not value["is_null"]
    return {
        "kind": _LITERAL_KINDS.get(kind, kind),
        "text": str(value["value"] if is_plain else value),
    }


def _name(*parts: str | None) -> Node:
    return {"path": [part for part in parts if part]}
