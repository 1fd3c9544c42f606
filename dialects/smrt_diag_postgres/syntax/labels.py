"""The name that the server gives a result column or an index key for which the SQL gives none."""

from smrt_diag_postgres.syntax.names import CATALOG
from smrt_diag_postgres.syntax.parser import Node, first_select, strings, unwrap

_NEWEST = 18
_UNNAMED = "?column?"
# By node kind, or by the field that says which operation a node is.
_FIXED = {
    "A_ArrayExpr": "array",
    "CoalesceExpr": "coalesce",
    "GroupingFunc": "grouping",
    "RowExpr": "row",
    "XmlSerialize": "xmlserialize",
    "JsonArrayAgg": "json_arrayagg",
    "JsonArrayConstructor": "json_array",
    "JsonObjectAgg": "json_objectagg",
    "JsonObjectConstructor": "json_object",
    "JsonParseExpr": "json",
    "JsonScalarExpr": "json_scalar",
    "JsonSerializeExpr": "json_serialize",
    "AEXPR_NULLIF": "nullif",
    "ARRAY_SUBLINK": "array",
    "EXISTS_SUBLINK": "exists",
}
_NAMED_BY_KEYWORD = ("JsonFuncExpr", "MinMaxExpr", "SQLValueFunction", "XmlExpr")


def target_label(target: Node, major: int = _NEWEST) -> str:
    """Name an entry of a select list, on a server of that major version."""
    return target.get("name") or label(target["val"], major) or _UNNAMED


def label(node: Node, major: int = _NEWEST) -> str:
    """Return the name that an expression suggests, which may be empty."""
    return _strong_label(node, major) or _weak_label(node, major)


def keyword_of(node: Node) -> str:
    """Return the keyword of CURRENT_DATE, GREATEST, JSON_VALUE or their like."""
    word: str = node["op"].lower()
    return word.removeprefix("is_").removeprefix("svfop_").removesuffix("_n").removesuffix("_op")


def function_names(node: Node, major: int) -> list[str]:
    """Return the parts of a called function's name. EXTRACT was date_part before version 14."""
    names = strings(node["funcname"])
    return [CATALOG, "date_part"] if major < 14 and names == [CATALOG, "extract"] else names


def _strong_label(node: Node, major: int) -> str:
    """Return a name that outlasts a cast or a CASE around the expression."""
    kind, fields = unwrap(node)
    if kind == "FuncCall":
        return function_names(fields, major)[-1]
    parts = fields.get("fields") or fields.get("indirection") or ()
    if names := strings([part for part in parts if "String" in part]):
        return names[-1]
    if kind in ("A_Indirection", "CollateClause", "TypeCast"):
        return _strong_label(fields["arg"], major)
    if kind == "CaseExpr":
        return _strong_label(fields["defresult"], major) if "defresult" in fields else ""
    if kind in _NAMED_BY_KEYWORD and fields["op"] != "IS_DOCUMENT":
        return keyword_of(fields)
    if fields.get("subLinkType") == "EXPR_SUBLINK":
        targets = first_select(fields["subselect"]["SelectStmt"]).get("targetList")
        return target_label(targets[0]["ResTarget"], major) if targets else "column1"
    return _FIXED.get(fields.get("kind") or fields.get("subLinkType") or kind, "")


def _weak_label(node: Node, major: int) -> str:
    """Return the name to use when there is no strong one: a cast's type, or "case"."""
    kind, fields = unwrap(node)
    if kind in ("A_Indirection", "CollateClause"):
        return _weak_label(fields["arg"], major)
    if kind == "TypeCast":
        return strings(fields["typeName"]["names"])[-1]
    if "boolval" in fields and major < 15:
        return "bool"
    return "case" if kind == "CaseExpr" else ""
