"""INSERT, UPDATE, DELETE and TRUNCATE, and statements that write in ways that are not followed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from smrt_diag.model import Index, NumberingKind
from smrt_diag_postgres.boot.state import TABLE, RefusedError, Relation, unknown
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.effects import locks
from smrt_diag_postgres.rehearsal import (
    changes,
    columns,
    conversions,
    drops,
    parts,
    queries,
    rules,
    triggers,
)
from smrt_diag_postgres.rehearsal.counting import BadValueError
from smrt_diag_postgres.rehearsal.expressions import empty_scope, row_scope
from smrt_diag_postgres.rehearsal.outcome import refused
from smrt_diag_postgres.rehearsal.printing import term_of
from smrt_diag_postgres.rehearsal.queries import Result
from smrt_diag_postgres.rehearsal.rows import ONE_ROW, Segment, Value, union
from smrt_diag_postgres.rehearsal.stage import Apply, Stage, has_storage, partitions_of
from smrt_diag_postgres.settle.analysis.casts import cast
from smrt_diag_postgres.settle.analysis.scope import QueryScope
from smrt_diag_postgres.settle.analysis.terms import Term
from smrt_diag_postgres.syntax.parser import Node, scalar, strings, unwrap, walk

WRITING_KINDS = ("InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt", "CopyStmt")
_PLAIN_SELECT = {"targetList", "fromClause", "whereClause", "limitOption", "op", "sortClause"}


def tables_in(stage: Stage, tree: Node, views: tuple[Relation, ...] = ()) -> list[Relation]:
    """Return the tables that a statement reads, also through views, with their descendants.

    `views` are those that the tree is a part of.
    """
    nodes = list(walk(tree))
    common = {fields["ctename"] for kind, fields in nodes if kind == "CommonTableExpr"}
    locked = {
        id(rel["RangeVar"])
        for kind, f in nodes
        if kind == "LockingClause"
        for rel in f.get("lockedRels", ())
    }
    found = []
    for kind, target in nodes:
        if kind != "RangeVar" or id(target) in locked:
            continue
        if "schemaname" in target or target["relname"] not in common:
            with parts.catalog_check(stage):
                relation = stage.relation(target)
                if relation.kind == traits.VIEW and relation not in views:
                    found += tables_in(stage, stage.query_of(relation), (*views, relation))
                else:
                    found += relation.family("inh" in target)
    return list(dict.fromkeys(found))


def _written_by(stage: Stage, tree: Node) -> Iterator[tuple[str, Relation]]:
    for kind, fields in walk(tree):
        if kind in WRITING_KINDS and (kind != "CopyStmt" or "is_from" in fields):
            relation = stage.relation(fields["relation"])
            is_whole = "inh" in fields["relation"] and kind != "InsertStmt"
            yield from (
                (kind, m) for m in (relation.family() if is_whole else partitions_of(relation))
            )


def write(stage: Stage, tree: Node, follow: Callable[[], None] | None, reason: str = "") -> None:
    """Note what a statement that may write rows does. `follow` changes the rows of the model.

    Without it, or if it raises `unknown`, the rows of the tables that it writes become unknown.
    """
    outcome = stage.outcome
    written, read = list(_written_by(stage, tree)), tables_in(stage, tree)
    targets = [relation for _, relation in written]
    stage.lock(targets, locks.ROW_EXCLUSIVE)
    had_rows = bool(stage.rows([*targets, *read]))
    changed = [relation for kind, relation in written if kind not in ("InsertStmt", "CopyStmt")]
    before = {relation: stage.own_rows(relation) for relation in targets}
    if not _picks_few_rows(stage, tree, changed):
        stage.work(outcome.updates, changed)
    stage.scan(relation for relation in read if not _is_only_probed(tree, relation))
    try:
        if follow is None or any(relation.kind != TABLE for relation in targets):
            raise unknown(reason or "a write through a view is not followed")
        follow()
    except BadValueError as error:
        outcome.fail(f"it cannot be computed for some row: {error}")
    except RefusedError as error:
        outcome.note(error)
        adding = [
            relation for kind, relation in written if kind not in ("UpdateStmt", "DeleteStmt")
        ]
        if not error.condition:
            stage.forget_rows([t for t in targets if before[t] or t in adding], str(error))
            cascades = [
                r
                for kind, t in written
                if kind == "DeleteStmt" and before[t]
                for r, _ in rules.keys_to(stage, t)
            ]
            stage.forget_rows([r for r in cascades if stage.own_rows(r)], str(error))
    if not had_rows:  # a data statement on empty tables is safe
        outcome.ignores_doubts = True


def _picks_few_rows(stage: Stage, tree: Node, changed: list[Relation]) -> bool:
    """Say whether an UPDATE or DELETE finds a few rows through an index."""
    statement = unwrap(tree)[1]
    where = statement.get("whereClause")
    if not (where and changed):
        return False
    leading = {i.keys[0].column for i in changed[0].table.indexes if i.valid and not i.where}
    for _, test in map(unwrap, rules.conjuncts(where)):
        is_indexed = (
            "ColumnRef" in test.get("lexpr", ())
            and scalar(test["lexpr"]).rpartition(".")[2] in leading
        )
        if not is_indexed or strings(test["name"]) in (["<>"], ["~~"], ["~~*"]):
            continue
        if any(kind in ("ColumnRef", "SubLink") for kind, _ in walk(test["rexpr"])):
            continue
        with suppress(RefusedError):
            alias = statement["relation"].get("alias", {}).get("aliasname", "")
            picked = [
                s.only(
                    queries.condition_sql(
                        stage, {"A_Expr": test}, row_scope(stage, changed[0], s, alias)
                    )
                )
                for s in stage.rows(changed)
            ]
            # Beyond some share of the table, the planner reads all of it.
            return stage.counter.count(picked) < stage.large_rows / 10
    return False


def _is_only_probed(tree: Node, relation: Relation) -> bool:
    """Say whether a table is read only with a LIMIT, and with nothing to sort or filter."""
    selects = [fields for kind, fields in walk(tree) if kind == "SelectStmt"]
    reading = [
        s
        for s in selects
        if any(
            f.get("RangeVar", {}).get("relname") == relation.name.name
            for f in s.get("fromClause", ())
        )
    ]
    return bool(reading) and all(
        "limitCount" in s and not s.keys() & {"whereClause", "sortClause", "groupClause"}
        for s in reading
    )


def _scope(stage: Stage, statement: Node, segment: Segment | None) -> QueryScope:
    target = statement["relation"]
    alias = target.get("alias", {}).get("aliasname", "")
    scope = row_scope(stage, stage.relation(target), segment, alias)
    queries.add_common_tables(stage, statement, scope)
    return scope


def _joined(statement: Node, value: Node | None) -> Node | None:
    """Return the condition of an UPDATE or DELETE, or one of its values, over its table alone."""
    others, where = (
        statement.get("fromClause") or statement.get("usingClause"),
        statement.get("whereClause"),
    )
    if not others:
        return value or where
    query: Node = {"fromClause": others, **({"whereClause": where} if where else {})}
    if value:
        query |= {
            "targetList": [{"ResTarget": {"val": value}}],
            "limitCount": {"A_Const": {"ival": {"ival": 1}}},
        }
    kind = "EXPR_SUBLINK" if value else "EXISTS_SUBLINK"
    return {"SubLink": {"subLinkType": kind, "subselect": {"SelectStmt": query}}}


def _condition(stage: Stage, statement: Node, segment: Segment | None) -> str:
    return queries.condition_sql(stage, _joined(statement, None), _scope(stage, statement, segment))


def _members(stage: Stage, statement: Node) -> list[Relation]:
    family = stage.relation(statement["relation"]).family("inh" in statement["relation"])
    return list(filter(has_storage, family))


def _assignments(stage: Stage, statement: Node, segment: Segment | None) -> dict[str, Term]:
    table, scope = stage.relation(statement["relation"]), _scope(stage, statement, segment)
    terms = {}
    for _, target in map(unwrap, statement["targetList"]):
        column, value = table.column(target["name"]), target["val"]
        if "MultiAssignRef" in value and "RowExpr" in value["MultiAssignRef"]["source"]:
            several = value["MultiAssignRef"]
            value = several["source"]["RowExpr"]["args"][several["colno"] - 1]
        if "SetToDefault" in value:
            terms[column.name] = columns.default_term(stage, table, column, segment or ONE_ROW)
            continue
        _refuse_generated(stage, table, column.name)
        try:
            if "indirection" in target:
                raise unknown("setting a part of a value is not followed")
            is_constant = not any(kind == "ColumnRef" for kind, _ in walk(value))
            terms[column.name] = scope.term(
                (None if is_constant else _joined(statement, value)) or value
            )
        except RefusedError as error:
            if error.condition:
                raise
            terms[column.name] = term_of(Value(doubt=str(error)), stage.types.of(column.type))
    return terms


def _refuse_generated(stage: Stage, table: Relation, name: str) -> None:
    column = table.column(name)
    if column.generated or (column.numbering and column.numbering.kind is NumberingKind.ALWAYS):
        raise refused(f"{stage.display(table, name)} is generated, and takes no value")


def _check_assignment(stage: Stage, table: Relation, name: str, term: Term) -> None:
    conversions.check_constant(stage, term, table.column(name).type, stage.display(table, name))


def update(stage: Stage, statement: Node, apply: Apply) -> None:
    def follow() -> None:
        table = stage.relation(statement["relation"])
        with parts.catalog_check(stage):
            for name, term in _assignments(stage, statement, None).items():
                _check_assignment(stage, table, name, term)
            _condition(stage, statement, None)
        for member in [] if stage.outcome.failure else _members(stage, statement):
            condition = partial(_condition, stage, statement)
            changes.update(stage, member, condition, partial(_assignments, stage, statement))

    write(stage, {"UpdateStmt": statement}, follow)


def delete(stage: Stage, statement: Node, apply: Apply) -> None:
    def follow() -> None:
        with parts.catalog_check(stage):
            _condition(stage, statement, None)
        for member in [] if stage.outcome.failure else _members(stage, statement):
            changes.delete(stage, member, partial(_condition, stage, statement))

    write(stage, {"DeleteStmt": statement}, follow)


def results_of(
    stage: Stage, query: Node, scope: QueryScope
) -> tuple[Relation | None, list[Result]]:
    """Return a query's rows. Return its table too, if it takes all rows of just one."""
    items = query.get("fromClause", [])
    target = items[0].get("RangeVar") if len(items) == 1 else None
    has_calls = any(kind == "FuncCall" for kind, _ in walk(query.get("targetList", [])))
    is_plain = query.keys() <= _PLAIN_SELECT and not scope.common_tables
    general = None
    with suppress(RefusedError):
        general = queries.select(stage, query, scope)
    is_grouped = has_calls and (general is None or general.segment.source.startswith("(SELECT "))
    if not (target and is_plain) or is_grouped or stage.relation(target).kind == traits.VIEW:
        return None, [general or queries.select(stage, query, scope)]
    source, results = stage.relation(target), []
    for segment in stage.rows(source.family("inh" in target)):
        own = row_scope(stage, source, segment, target.get("alias", {}).get("aliasname", ""))
        picked = segment.only(queries.condition_sql(stage, query.get("whereClause"), own))
        results.append(Result(picked, queries.targets(query, own)))
    return (None if "whereClause" in query else source), results or [
        general or queries.select(stage, query, scope)
    ]


def stored_rows(
    stage: Stage, table: Relation, names: list[str], result: Result, source: Relation | None
) -> Segment:
    """Return a query's rows as rows of a table. `source` is the table that it copies whole."""
    segment = result.segment
    values: dict[str, Value] = {}
    given = {name: field.term for name, field in zip(names, result.fields, strict=False)}
    for column in sorted(table.table.columns.values(), key=lambda column: bool(column.generated)):
        known = segment._replace(
            values={**dict.fromkeys(table.table.columns, Value(doubt="unset")), **values}
        )
        term = given.get(column.name) or columns.default_term(stage, table, column, known)
        value = conversions.assign(
            stage, segment, term, column.type, stage.display(table, column.name)
        )
        if source:
            holds = changes.copied_tokens(
                stage, source, segment, "true", term, (column.type, value)
            )
            value = value._replace(holds=holds)
        values[column.name] = value
    return segment._replace(values=values)


def insert(stage: Stage, statement: Node, apply: Apply) -> None:
    def follow() -> None:
        table, scope = stage.relation(statement["relation"]), empty_scope(stage)
        listed = [unwrap(target)[1] for target in statement.get("cols", ())]
        if not table.complete or any("indirection" in target for target in listed):
            raise unknown("the columns that it fills are not followed")
        names = [table.column(target["name"]).name for target in listed] or list(
            table.table.columns
        )
        queries.add_common_tables(stage, statement, scope)
        query, source = statement.get("selectStmt", {}).get("SelectStmt"), None
        if query is None:
            results = [Result(ONE_ROW, [])]
        elif "valuesLists" in query:
            results = [_values(stage, table, names, query["valuesLists"], scope)]
        else:
            source, results = results_of(stage, query, scope)
        width = len(results[0].fields)
        if width > len(names) or (listed and width < len(names)):
            raise refused("it gives another number of values than of columns")
        for name, field in zip(names, results[0].fields, strict=False):
            with parts.catalog_check(stage):
                _check_assignment(stage, table, name, field.term)
            if (
                query
                and "valuesLists" not in query
                and statement["override"] == "OVERRIDING_NOT_SET"
            ):
                _refuse_generated(stage, table, name)
        arbiters = _arbiters(stage, table, statement.get("onConflictClause"))
        for result in [] if stage.outcome.failure else results:
            if stage.counter.has_rows([result.segment]):
                rows = stored_rows(stage, table, names, result, source)
                if not stage.outcome.failure:
                    changes.insert(
                        stage, table, _without_conflicts(stage, table, rows, arbiters, statement)
                    )

    write(stage, {"InsertStmt": statement}, follow)


def _values(
    stage: Stage, table: Relation, names: list[str], lists: list[Node], scope: QueryScope
) -> Result:
    rows = [row["List"]["items"] for row in lists]
    if len({len(row) for row in rows}) > 1 or len(rows[0]) > len(names):
        raise refused("it gives another number of values than of columns")
    cells = []
    for name, nodes in zip(names, zip(*rows, strict=True), strict=False):
        column = table.column(name)
        terms = [
            columns.default_term(stage, table, column, ONE_ROW)
            if "SetToDefault" in node
            else scope.term(node)
            for node in nodes
        ]
        base = stage.types.of(column.type).type
        for term in terms:
            conversions.converted(stage, term, column.type, stage.display(table, name))
        cells.append([cast(term, base, scope) for term in terms])
    return queries.values(stage, cells)


def _arbiters(stage: Stage, table: Relation, clause: Node | None) -> list[Index]:
    """Return the unique indexes whose conflicts ON CONFLICT takes care of."""
    unique = [index for index in table.table.indexes if index.unique] if clause else []
    target = clause.get("infer") if clause else None
    if not target:
        return unique
    if "conname" in target:
        found = [index for index in unique if index.name == target["conname"]]
    else:
        names = {element["IndexElem"].get("name") for element in target["indexElems"]}
        found = [index for index in unique if {key.column for key in index.keys} == names]
        found = [index for index in found if not index.where or "whereClause" in target]
    if not found:
        raise refused(f"no unique index of {stage.display(table)} fits its ON CONFLICT")
    return found


def _without_conflicts(
    stage: Stage, table: Relation, rows: Segment, arbiters: list[Index], statement: Node
) -> Segment:
    present = stage.rows(partitions_of(table))
    for index in arbiters:
        if any(rows.values[key.column].is_distinct for key in index.keys if key.column):
            continue
        if (
            index.where
            or index.nulls_not_distinct
            or rules.count_duplicates(stage, table, index, [rows])
        ):
            raise unknown("which of its rows ON CONFLICT leaves out is not followed")
        if not present:
            continue
        keys = union(present, partial(rules.key_sql, stage, table, index))
        tests = (
            f"k.c{i} = {sql}" for i, sql in enumerate(rules.key_sql(stage, table, index, rows))
        )
        conflicts = f"EXISTS (SELECT FROM {keys} k WHERE {' AND '.join(tests)})"
        if stage.counter.has_rows([rows.only(conflicts)]):
            if statement["onConflictClause"]["action"] == "ONCONFLICT_UPDATE":
                raise unknown("what ON CONFLICT DO UPDATE makes of rows that exist is not followed")
            # A row must be valid even if it is then left out.
            changes.check_each_row(stage, table, [rows.only(conflicts)], table.table.columns)
            copies = {
                name: value._replace(holds=frozenset()) for name, value in rows.values.items()
            }
            rows = rows.only(f"NOT {conflicts}").having(copies)
    return rows


def truncate(stage: Stage, statement: Node, apply: Apply) -> None:
    targets = [node["RangeVar"] for node in statement["relations"]]
    tables = [
        member for target in targets for member in stage.relation(target).family("inh" in target)
    ]
    for table in tables:  # it grows with CASCADE
        if table.kind != TABLE:
            raise refused(f"{stage.display(table)} is no table")
        stage.refuse_pending_checks(table)
        for referrer, key in rules.keys_to(stage, table):
            if referrer not in tables and statement["behavior"] != "DROP_CASCADE":
                name = stage.display(referrer)
                raise refused(f"{name} refers to {stage.display(table)}, by {key.name}")
            tables += [member for member in partitions_of(referrer) if member not in tables]
    stage.lock(tables, locks.ACCESS_EXCLUSIVE)
    old = {table: stage.own_rows(table) for table in tables if has_storage(table)}
    stage.state.segments.update((table, []) for table in old)
    kept = drops.kept_tokens(stage)
    for table, segments in old.items():
        stored = [column.name for column in table.table.columns.values() if not column.generated]
        drops.lose_table(stage, table, stored, segments, kept)
        triggers.doubt_reactions(stage, table, triggers.reacting(stage, table, "TRUNCATE"))


def other_write(kind: str, stage: Stage, statement: Node, apply: Apply) -> None:
    """Note a SELECT, MERGE or COPY."""
    tree = {kind: statement}
    if any(_written_by(stage, tree)):
        word = {"MergeStmt": "MERGE", "CopyStmt": "COPY"}.get(kind, "a WITH query that writes")
        write(stage, tree, None, f"{word} is not followed")
    else:
        stage.scan(r for r in tables_in(stage, tree) if not _is_only_probed(tree, r))
        apply()
