"""SELECT, VALUES, set operations and WITH."""

from collections.abc import Iterator

from smrt_diag_postgres.settle.analysis.calls import ordering, sort_key, without_repeats
from smrt_diag_postgres.settle.analysis.casts import cast, condition, shared_modifier, typed, unify
from smrt_diag_postgres.settle.analysis.references import expanded, starred
from smrt_diag_postgres.settle.analysis.scope import Field, Query, Scope, renamed, typed_columns
from smrt_diag_postgres.settle.analysis.sources import read_from, subquery
from smrt_diag_postgres.settle.analysis.terms import NOTHING, Term, UnresolvedError, group
from smrt_diag_postgres.syntax.labels import target_label
from smrt_diag_postgres.syntax.parser import Node, strings, unwrap

_VALUES = "VALUES"


def read_select(node: Node, scope: Scope) -> Query:
    common = read_with(node, scope)
    scope.windows = {w["WindowDef"]["name"]: w["WindowDef"] for w in node.get("windowClause", ())}
    if "larg" in node:
        fields, source = _set_operation(node, scope)
    elif "valuesLists" in node:
        fields, source = _values(node["valuesLists"], scope)
    else:
        source = read_from(node.get("fromClause"), scope)
        fields = read_targets(node.get("targetList"), scope)
        source = _only_values(source, fields, scope) or source
    keys = _Keys(fields, scope)
    order = [sort_key(item["SortBy"], keys.read, scope) for item in node.get("sortClause", ())]
    clauses = [
        common,
        source,
        optional_condition(node.get("whereClause"), scope),
        group(f"group {node.get('groupDistinct')}", keys.grouping(node.get("groupClause", []))),
        optional_condition(node.get("havingClause"), scope),
        keys.distinct(node.get("distinctClause", [])),
        ordering("order", order),
        _limits(node, scope),
        group("locks", _locks(node.get("lockingClause", []), scope), unordered=True),
    ]
    return Query(fields, group("select", clauses))


def read_targets(targets: list[Node] | None, scope: Scope) -> list[Field]:
    fields: list[Field] = []
    for _, target in map(unwrap, targets or ()):
        value = target["val"]
        several = starred(value, scope)
        if several is None:
            fields.append(Field(target_label(target, scope.types.major), scope.term(value)))
        else:
            fields += several
    return fields


def optional_condition(node: Node | None, scope: Scope) -> Term:
    return condition(node, scope) if node else NOTHING


def read_with(statement: Node, scope: Scope) -> Term:
    """Read a statement's WITH clause, and make its tables visible in the scope."""
    clause, terms = statement.get("withClause", {}), []
    for number, (_, table) in enumerate(map(unwrap, clause.get("ctes", ()))):
        reference = group(f"common table {scope.level}.{number}")
        select = table["ctequery"].get("SelectStmt", {})
        if clause.get("recursive") and "larg" in select:
            start = {**select["larg"], **{k: v for k, v in select.items() if k == "withClause"}}
            first = subquery({"SelectStmt": start}, scope)
            scope.common_tables[table["ctename"]] = Query(_columns(table, first, scope), reference)
        query = subquery(table["ctequery"], scope)
        columns = _columns(table, query, scope)
        scope.common_tables[table["ctename"]] = Query(columns, reference)
        terms.append(
            group(table["ctematerialized"], [query.term, _traversal(table, columns, scope)])
        )
    return group("with", terms)


def _columns(table: Node, query: Query, scope: Scope) -> list[Field]:
    """Return a common table's columns, with those that SEARCH and CYCLE add."""
    fields, types = renamed(query.fields, strings(table.get("aliascolnames"))), scope.types
    if search := table.get("search_clause"):
        sequence = types.record if search.get("search_breadth_first") else types["_record"]
        fields.append(Field(search["search_seq_column"], Term("", (), sequence)))
    if cycle := table.get("cycle_clause"):
        fields.append(Field(cycle["cycle_mark_column"], _marks(cycle, scope)[0]))
        fields.append(Field(cycle["cycle_path_column"], Term("", (), types["_record"])))
    return fields


def _marks(cycle: Node, scope: Scope) -> list[Term]:
    return unify(scope.terms([cycle["cycle_mark_value"], cycle["cycle_mark_default"]]), scope)


def _traversal(table: Node, columns: list[Field], scope: Scope) -> Term:
    positions = {column.name: i for i, column in enumerate(columns)}
    search, cycle = table.get("search_clause", {}), table.get("cycle_clause", {})
    used = [
        [positions.get(name) for name in strings(names)]
        for names in (search.get("search_col_list"), cycle.get("cycle_col_list"))
    ]
    return group(
        f"{search.get('search_breadth_first')} {used}", _marks(cycle, scope) if cycle else ()
    )


def _set_operation(node: Node, scope: Scope) -> tuple[list[Field], Term]:
    left, right = (scope.query({"SelectStmt": node[side]}) for side in ("larg", "rarg"))
    if len(left.fields) != len(right.fields):
        raise UnresolvedError("a set operation over different numbers of columns")
    results = []
    for i, (first, second) in enumerate(zip(left.fields, right.fields, strict=True)):
        pair = unify([first.term, second.term], scope)
        left.fields[i], right.fields[i] = Field(first.name, pair[0]), Field(second.name, pair[1])
        results.append(Field(first.name, pair[0]._replace(modifier=shared_modifier(pair))))
    source = scope.new_source("", typed_columns(results))
    return list(source.fields), group(f"{node['op']} {node.get('all')}", [left.term, right.term])


def _values(lists: list[Node], scope: Scope) -> tuple[list[Field], Term]:
    rows = [expanded(row["List"]["items"], scope) for row in lists]
    if len({len(row) for row in rows}) > 1:
        raise UnresolvedError("rows of VALUES of unequal length")
    columns = [unify(column, scope) for column in zip(*rows, strict=True)]
    results = [
        Field(f"column{i}", column[0]._replace(modifier=shared_modifier(column)))
        for i, column in enumerate(columns, 1)
    ]
    source = scope.new_source("*VALUES*", typed_columns(results))
    scope.sources.append(source)
    return list(source.fields), group(_VALUES, (group("column", column) for column in columns))


def _only_values(source: Term, fields: list[Field], scope: Scope) -> Term | None:
    """To rename the columns of VALUES, the server wraps it in a SELECT. Undo that."""
    if [s.alias for s in scope.sources] != ["*VALUES*"] or source.args[0].head != "query":
        return None
    inner = source.args[0].args[0].args[1]
    return inner if inner.head == _VALUES else None


class _Keys:
    """Reads keys of ORDER BY, GROUP BY and DISTINCT ON, which may name or number a result."""

    def __init__(self, fields: list[Field], scope: Scope) -> None:
        self.fields, self.scope = fields, scope

    def read(self, node: Node, *, prefer_input: bool = False) -> Term:
        position = self._position(node, prefer_input)
        if position is None:
            return typed(self.scope.term(node), self.scope)
        name, term = self.fields[position]
        self.fields[position] = Field(name, typed(term, self.scope))
        return self.fields[position].term

    def _position(self, node: Node, prefer_input: bool) -> int | None:
        if "ival" in node.get("A_Const", ()):
            number: int = node["A_Const"]["ival"].get("ival", 0)
            if not 0 < number <= len(self.fields):
                raise UnresolvedError(f"result column {number}")
            return number - 1
        parts = node.get("ColumnRef", {}).get("fields", ())
        if len(parts) != 1 or "String" not in parts[0]:
            return None
        (name,) = strings(parts)
        if prefer_input and self.scope.own_column(name):
            return None
        return next((i for i, field in enumerate(self.fields) if field.name == name), None)

    def grouping(self, nodes: list[Node]) -> list[Term]:
        keys: list[Term] = []
        for node in nodes:
            if node.get("RowExpr", {}).get("row_format") == "COERCE_IMPLICIT_CAST":
                keys += self.grouping(node["RowExpr"]["args"])
            elif "GroupingSet" in node:
                keys.append(group(node["GroupingSet"]["kind"], self._sets(node["GroupingSet"])))
            else:
                keys.append(self.read(node, prefer_input=True))
        return without_repeats(keys)

    def _sets(self, grouping_set: Node) -> Iterator[Term]:
        for member in grouping_set.get("content", ()):
            if member.get("GroupingSet", {}).get("kind") == "GROUPING_SET_SETS":
                yield from self._sets(member["GroupingSet"])
            else:
                yield group("set", self.grouping([member]))

    def distinct(self, nodes: list[Node]) -> Term:
        if nodes == [{}]:
            self.fields[:] = [Field(name, typed(term, self.scope)) for name, term in self.fields]
            return group("distinct")
        # The server reorders these to follow ORDER BY.
        return group("distinct on", without_repeats([*map(self.read, nodes)]), unordered=True)


def _limits(node: Node, scope: Scope) -> Term:
    limits = (
        cast(scope.term(node[key]), scope.types["int8"], scope) if key in node else NOTHING
        for key in ("limitCount", "limitOffset")
    )
    with_ties = node.get("limitOption") == "LIMIT_OPTION_WITH_TIES"
    return group(f"limit {with_ties}", (NOTHING if t.role == "null" else t for t in limits))


def _locks(clauses: list[Node], scope: Scope) -> Iterator[Term]:
    for _, clause in map(unwrap, clauses):
        names = [locked["RangeVar"]["relname"] for locked in clause.get("lockedRels", ())]
        for source in scope.sources:
            if source.alias in names or (source.alias and not names):
                yield group(f"{clause['strength']} {clause['waitPolicy']}", [source.row])
