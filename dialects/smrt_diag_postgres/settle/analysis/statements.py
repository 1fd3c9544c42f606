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
from smrt_diag_postgres.settle.analysis.scope import Query, QueryScope, Source
from smrt_diag_postgres.settle.analysis.sources import read_from, relation
from smrt_diag_postgres.settle.analysis.terms import (
    NOTHING,
    Term,
    UnresolvedError,
    UnsupportedError,
    group,
)
from smrt_diag_postgres.syntax.parser import Node, fingerprint, key_expression, unwrap


def read_statement(statement: Node, scope: QueryScope) -> Query:
    """Read a statement in a scope of its own. Raises `UnsupportedError` for other kinds."""
    kind, node = unwrap(statement)
    if kind == "SelectStmt":
        return read_select(node, scope)
    if kind == "ReturnStmt":  # RETURN x is SELECT x
        return read_select({"targetList": [{"ResTarget": {"val": node["returnval"]}}]}, scope)
    if kind == "NotifyStmt":
        return Query([], group(fingerprint(node)))
    if kind not in ("InsertStmt", "UpdateStmt", "DeleteStmt"):
        raise UnsupportedError(kind)
    return _read_write(kind, node, scope)


def _read_write(kind: str, node: Node, scope: QueryScope) -> Query:
    """Read INSERT, UPDATE or DELETE. A clause that this kind lacks comes out empty."""
    common = read_with(node, scope)
    table, (target,) = relation(node["relation"], scope)
    # The new rows cannot refer to the table, so they are read before it is visible.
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


def _target_column(column: Node, target: Source, scope: QueryScope) -> Term:
    """Read a column that is assigned to, with any subscript or field."""
    reference = key_expression(column)
    if "indirection" in column:
        reference = {"A_Indirection": {"arg": reference, "indirection": column["indirection"]}}
    return scope.seeing([target, *scope.sources]).term(reference)


def _assigned(column: Term, value: Term, scope: QueryScope) -> Term:
    """Return the assignment of a value to a column. `NOTHING` stands for DEFAULT."""
    if value is not NOTHING:
        value = cast(value, column.type, scope)
    return group("assign", [column, value])


def _values(nodes: list[Node], scope: QueryScope) -> list[Term]:
    """Read a row of values, with `NOTHING` for each DEFAULT."""
    values = []
    for node in nodes:
        if "SetToDefault" in node:
            values.append(NOTHING)
        else:
            values.extend(expanded([node], scope))
    return values


def _inserted(node: Node, target: Source, scope: QueryScope) -> Term:
    """Read what an INSERT adds as rows of assignments, so the order of columns does not count."""
    columns = [
        _target_column(column["ResTarget"], target, scope) for column in node.get("cols", ())
    ]
    if not columns:
        columns = [field.term for field in target.fields]
    select = node.get("selectStmt", {}).get("SelectStmt")
    clauses = NOTHING
    if not select:  # DEFAULT VALUES
        rows = []
    elif "valuesLists" in select:
        rows = [_values(row["List"]["items"], scope) for row in select["valuesLists"]]
    else:
        query = scope.query(node["selectStmt"], is_rule_action=scope.is_rule_action)
        clauses = query.clauses
        rows = [[field.term for field in query.fields]]
    parts = [clauses]
    for row in rows:
        # Without a list of columns, a row may be shorter than the table.
        pairs = zip(columns, row, strict=False)
        assignments = [_assigned(column, value, scope) for column, value in pairs]
        parts.append(group("row", assignments, unordered=True))
    return group(node["override"], parts)


def _update(node: Node, target: Source, scope: QueryScope) -> Term:
    """Read the SET and WHERE clauses of a statement, or of its ON CONFLICT."""
    assignments = group("set", _assignments(node, target, scope), unordered=True)
    return group("update", [assignments, optional_condition(node.get("whereClause"), scope)])


def _assignments(node: Node, target: Source, scope: QueryScope) -> Iterator[Term]:
    for _, entry in map(unwrap, node.get("targetList", ())):
        written = entry["val"]
        if "MultiAssignRef" in written:
            value = _value_from_row(written["MultiAssignRef"], scope)
        elif "SetToDefault" in written:
            value = NOTHING
        else:
            value = scope.term(written)
        yield _assigned(_target_column(entry, target, scope), value, scope)


def _value_from_row(reference: Node, scope: QueryScope) -> Term:
    """Return one column's value in `SET (a, b) = ...`. The parser repeats the row for each."""
    source, width = reference["source"], reference["ncolumns"]
    if "RowExpr" in source:
        values = _values(source["RowExpr"]["args"], scope)
    else:  # a subquery, which is read as a row only if it has several columns
        row = scope.term(source)
        values = list(row.args) if width > 1 else [row]
    if len(values) != width:
        raise UnresolvedError("a row of the wrong length")
    number: int = reference["colno"]
    return values[number - 1]


def _conflict(node: Node | None, target: Source, scope: QueryScope) -> Term:
    """Read an ON CONFLICT clause, which may be absent."""
    if not node:
        return NOTHING
    arbiter = node.get("infer", {})
    keys = [
        typed(scope.term(key_expression(key)), scope)
        for _, key in map(unwrap, arbiter.get("indexElems", ()))
    ]
    excluded = scope.new_source("excluded", scope.context.columns(target.row.type).items())
    # DO UPDATE sees the table, and the refused row only under its name.
    update_scope = scope.seeing([target, excluded._replace(open=False)])
    clauses = [
        group("keys", keys, unordered=True),
        optional_condition(arbiter.get("whereClause"), scope),
        _update(node, target, update_scope),
    ]
    return group(f"{node['action']} {arbiter.get('conname')}", clauses)
