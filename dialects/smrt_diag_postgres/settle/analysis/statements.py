"""Whole statements, as the bodies of SQL functions and the actions of rules hold them."""

from collections.abc import Iterator

from smrt_diag_postgres.settle.analysis.casts import cast, typed
from smrt_diag_postgres.settle.analysis.queries import (
    optional_condition,
    read_select,
    read_targets,
    read_with,
)
from smrt_diag_postgres.settle.analysis.references import expanded
from smrt_diag_postgres.settle.analysis.scope import Query, Scope, Source
from smrt_diag_postgres.settle.analysis.sources import read_from, relation
from smrt_diag_postgres.settle.analysis.terms import (
    NOTHING,
    Term,
    UnresolvedError,
    UnsupportedError,
    group,
)
from smrt_diag_postgres.syntax.parser import Node, fingerprint, key_expression, unwrap


def read_statement(statement: Node, scope: Scope) -> Query:
    kind, node = unwrap(statement)
    if kind == "SelectStmt":
        return read_select(node, scope)
    if kind == "ReturnStmt":
        return read_select({"targetList": [{"ResTarget": {"val": node["returnval"]}}]}, scope)
    if kind == "NotifyStmt":
        return Query([], group(fingerprint(node)))
    if kind not in ("InsertStmt", "UpdateStmt", "DeleteStmt"):
        raise UnsupportedError(kind)
    common = read_with(node, scope)
    table, (target,) = relation(node["relation"], scope)
    inserted = _inserted(node, target, scope) if kind == "InsertStmt" else NOTHING
    scope.sources.append(target)
    clauses = [
        common,
        table,
        inserted,
        read_from(node.get("fromClause") or node.get("usingClause"), scope),
        _update(node, target, scope),
        _conflict(node.get("onConflictClause"), target, scope),
    ]
    returned = read_targets(node.get("returningClause", {}).get("exprs"), scope)
    return Query(returned, group(kind, clauses))


def _target(column: Node, target: Source, scope: Scope) -> Term:
    """Read a column that is assigned to, with any subscript or field."""
    reference = key_expression(column)
    if "indirection" in column:
        reference = {"A_Indirection": {"arg": reference, "indirection": column["indirection"]}}
    return scope.seeing([target, *scope.sources]).term(reference)


def _assigned(column: Term, value: Term, scope: Scope) -> Term:
    if value is not NOTHING:
        value = cast(value, column.type, scope)
    return group("assign", [column, value])


def _value(node: Node, scope: Scope) -> list[Term]:
    return [NOTHING] if "SetToDefault" in node else expanded([node], scope)


def _inserted(node: Node, target: Source, scope: Scope) -> Term:
    columns = [_target(column["ResTarget"], target, scope) for column in node.get("cols", ())]
    columns = columns or [field.term for field in target.fields]
    select = node.get("selectStmt", {}).get("SelectStmt")
    clauses, rows = NOTHING, []
    if select and "valuesLists" in select:
        for row in select["valuesLists"]:
            rows.append([term for item in row["List"]["items"] for term in _value(item, scope)])
    elif select:
        query = scope.query(node["selectStmt"], is_rule_action=scope.is_rule_action)
        clauses, rows = query.clauses, [[field.term for field in query.fields]]
    assignments = (
        group(
            "row",
            (_assigned(*pair, scope) for pair in zip(columns, row, strict=False)),
            unordered=True,
        )
        for row in rows
    )
    return group(node["override"], [clauses, *assignments])


def _update(node: Node, target: Source, scope: Scope) -> Term:
    assignments = group("set", _assignments(node, target, scope), unordered=True)
    return group("update", [assignments, optional_condition(node.get("whereClause"), scope)])


def _assignments(node: Node, target: Source, scope: Scope) -> Iterator[Term]:
    for _, entry in map(unwrap, node.get("targetList", ())):
        if several := entry["val"].get("MultiAssignRef"):
            source = several["source"]
            if "RowExpr" in source:
                values = [term for arg in source["RowExpr"]["args"] for term in _value(arg, scope)]
            else:
                row = scope.term(source)
                values = list(row.args) if several["ncolumns"] > 1 else [row]
            if len(values) != several["ncolumns"]:
                raise UnresolvedError("a row of the wrong length")
            value = values[several["colno"] - 1]
        else:
            value = NOTHING if "SetToDefault" in entry["val"] else scope.term(entry["val"])
        yield _assigned(_target(entry, target, scope), value, scope)


def _conflict(node: Node | None, target: Source, scope: Scope) -> Term:
    if not node:
        return NOTHING
    arbiter = node.get("infer", {})
    keys = [
        typed(scope.term(key_expression(key)), scope)
        for _, key in map(unwrap, arbiter.get("indexElems", ()))
    ]
    excluded = scope.new_source("excluded", scope.context.columns(target.row.type).items())
    return group(
        f"{node['action']} {arbiter.get('conname')}",
        [
            group("keys", keys, unordered=True),
            optional_condition(arbiter.get("whereClause"), scope),
            _update(node, target, scope.seeing([target, excluded._replace(open=False)])),
        ],
    )
