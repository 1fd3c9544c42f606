"""The name that the server gives a result column for which the query gives none."""

from smrt_diag_postgres.analysis.calls import keyword_name
from smrt_diag_postgres.analysis.documents import construct_of
from smrt_diag_postgres.analysis.scope import Scope
from smrt_diag_postgres.names import CATALOG
from smrt_diag_postgres.syntax import Node, strings, unwrap

_FIXED = {
    "A_ArrayExpr": "array",
    "CoalesceExpr": "coalesce",
    "GroupingFunc": "grouping",
    "RowExpr": "row",
    "AEXPR_NULLIF": "nullif",
    "ARRAY_SUBLINK": "array",
    "EXISTS_SUBLINK": "exists",
    "IS_GREATEST": "greatest",
    "IS_LEAST": "least",
}


def label(node: Node, scope: Scope) -> str:
    return _firm(node, scope) or _weak(node, scope) or "?column?"


def _firm(node: Node, scope: Scope) -> str:
    """Return a name that outlasts a cast or a CASE around the expression."""
    kind, fields = unwrap(node)
    parts = fields.get("fields") or fields.get("indirection") or fields.get("funcname") or ()
    if names := strings([part for part in parts if "String" in part]):
        is_old_extract = names == [CATALOG, "extract"] and scope.context.resolver.version < (14,)
        return "date_part" if is_old_extract else names[-1]
    if kind in ("A_Indirection", "CollateClause", "TypeCast"):
        return _firm(fields["arg"], scope)
    if kind == "CaseExpr":
        return _firm(fields["defresult"], scope) if "defresult" in fields else ""
    if kind == "SQLValueFunction":
        return keyword_name(fields)
    if fields.get("subLinkType") == "EXPR_SUBLINK":
        return _first_column(fields["subselect"]["SelectStmt"], scope)
    if found := construct_of(kind, fields):
        return found[0]
    return _FIXED.get(fields.get("kind") or fields.get("subLinkType") or fields.get("op", kind), "")


def _weak(node: Node, scope: Scope) -> str:
    kind, fields = unwrap(node)
    if kind in ("A_Indirection", "CollateClause"):
        return _weak(fields["arg"], scope)
    if kind == "TypeCast":
        return strings(fields["typeName"]["names"])[-1]
    if "boolval" in fields and scope.context.resolver.version < (15,):
        return "bool"
    return "case" if kind == "CaseExpr" else ""


def _first_column(select: Node, scope: Scope) -> str:
    while "larg" in select:
        select = select["larg"]
    if "targetList" not in select:
        return "column1"
    target = select["targetList"][0]["ResTarget"]
    return str(target.get("name") or label(target["val"], scope))
