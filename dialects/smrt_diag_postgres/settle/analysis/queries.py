"""SELECT, VALUES, set operations and WITH."""

from collections.abc import Iterator

from smrt_diag_postgres.settle.analysis.calls import ordering, sort_keys, without_repeats
from smrt_diag_postgres.settle.analysis.casts import cast, condition, shared_modifier, typed, unify
from smrt_diag_postgres.settle.analysis.references import expanded, starred
from smrt_diag_postgres.settle.analysis.scope import (
    Field,
    Query,
    QueryScope,
    renamed,
    typed_columns,
)
from smrt_diag_postgres.settle.analysis.sources import read_from, subquery
from smrt_diag_postgres.settle.analysis.terms import NOTHING, Term, UnresolvedError, group
from smrt_diag_postgres.syntax.labels import target_label
from smrt_diag_postgres.syntax.parser import Node, strings, unwrap

_VALUES = "VALUES"
_VALUES_ALIAS = "*VALUES*"  # as the server calls it


def read_select(node: Node, scope: QueryScope) -> Query:
    """Read a SelectStmt of any form, in a scope of its own."""
    common = read_with(node, scope)
    windows = [item["WindowDef"] for item in node.get("windowClause", ())]
    scope.windows = {window["name"]: window for window in windows}
    if "larg" in node:
        fields, source = _set_operation(node, scope)
    elif "valuesLists" in node:
        fields, source = _values(node["valuesLists"], scope)
    else:
        source = read_from(node.get("fromClause"), scope)
        fields = read_targets(node.get("targetList"), scope)
        source = _only_values(source, scope) or source
    keys = _KeyReader(fields, scope)
    order = sort_keys(node.get("sortClause"), keys.read, scope)
    clauses = [
        common,
        source,  # `_only_values` relies on its position
        optional_condition(node.get("whereClause"), scope),
        group(f"group {node.get('groupDistinct')}", keys.grouping(node.get("groupClause", []))),
        optional_condition(node.get("havingClause"), scope),
        keys.distinct(node.get("distinctClause", [])),
        ordering("order", order),
        _limits(node, scope),
        group("locks", _locks(node.get("lockingClause", []), scope), unordered=True),
    ]
    return Query(fields, group("select", clauses))


def read_targets(targets: list[Node] | None, scope: QueryScope) -> list[Field]:
    """Read a select list or RETURNING list, with each star written out."""
    fields: list[Field] = []
    for _, target in map(unwrap, targets or ()):
        value = target["val"]
        several = starred(value, scope)
        if several is None:
            fields.append(Field(target_label(target, scope.types.major), scope.term(value)))
        else:
            fields += several
    return fields


def optional_condition(node: Node | None, scope: QueryScope) -> Term:
    """Read a WHERE or like clause, or return `NOTHING` if there is none."""
    return condition(node, scope) if node else NOTHING


def read_with(statement: Node, scope: QueryScope) -> Term:
    """Read a statement's WITH clause, and make its tables visible in the scope."""
    clause = statement.get("withClause", {})
    terms = []
    for number, (_, table) in enumerate(map(unwrap, clause.get("ctes", ()))):
        name = table["ctename"]
        reference = group(f"common table {scope.level}.{number}")  # its name does not count
        select = table["ctequery"].get("SelectStmt", {})
        if clause.get("recursive") and "larg" in select:
            # It may refer to itself, and has the columns of the branch before its UNION.
            start = subquery(_first_branch(select), scope)
            scope.common_tables[name] = Query(_common_table_columns(table, start, scope), reference)
        query = subquery(table["ctequery"], scope)
        columns = _common_table_columns(table, query, scope)
        scope.common_tables[name] = Query(columns, reference)
        parts = [query.term, _search_and_cycle(table, columns, scope)]
        terms.append(group(table["ctematerialized"], parts))
    return group("with", terms)


def _first_branch(union: Node) -> Node:
    """Return the left side of a UNION as a statement, under the WITH clause of the whole."""
    branch = dict(union["larg"])
    if "withClause" in union:
        branch["withClause"] = union["withClause"]
    return {"SelectStmt": branch}


def _common_table_columns(table: Node, query: Query, scope: QueryScope) -> list[Field]:
    """Return a common table's columns, with those that SEARCH and CYCLE add."""
    types = scope.types
    fields = renamed(query.fields, strings(table.get("aliascolnames")))
    if search := table.get("search_clause"):
        sequence = types.record if search.get("search_breadth_first") else types["_record"]
        fields.append(Field(search["search_seq_column"], Term("", (), sequence)))
    if cycle := table.get("cycle_clause"):
        fields.append(Field(cycle["cycle_mark_column"], _cycle_marks(cycle, scope)[0]))
        fields.append(Field(cycle["cycle_path_column"], Term("", (), types["_record"])))
    return fields


def _cycle_marks(cycle: Node, scope: QueryScope) -> list[Term]:
    """Return the values of CYCLE ... TO and DEFAULT, in one type."""
    return unify(scope.terms([cycle["cycle_mark_value"], cycle["cycle_mark_default"]]), scope)


def _search_and_cycle(table: Node, columns: list[Field], scope: QueryScope) -> Term:
    """Read a common table's SEARCH and CYCLE clauses, with their columns by position."""
    positions = {column.name: position for position, column in enumerate(columns)}
    search = table.get("search_clause", {})
    cycle = table.get("cycle_clause", {})
    searched = [positions.get(name) for name in strings(search.get("search_col_list"))]
    tracked = [positions.get(name) for name in strings(cycle.get("cycle_col_list"))]
    marks = _cycle_marks(cycle, scope) if cycle else []
    return group(f"{search.get('search_breadth_first')} {[searched, tracked]}", marks)


def _set_operation(node: Node, scope: QueryScope) -> tuple[list[Field], Term]:
    """Read UNION, INTERSECT or EXCEPT. Return its result columns, and where they come from."""
    left = scope.query({"SelectStmt": node["larg"]})
    right = scope.query({"SelectStmt": node["rarg"]})
    if len(left.fields) != len(right.fields):
        raise UnresolvedError("a set operation over different numbers of columns")
    # Each pair of columns is converted to one type, and the result has the left one's name.
    left_fields, right_fields, results = [], [], []
    for left_field, right_field in zip(left.fields, right.fields, strict=True):
        pair = unify([left_field.term, right_field.term], scope)
        left_fields.append(Field(left_field.name, pair[0]))
        right_fields.append(Field(right_field.name, pair[1]))
        results.append(Field(left_field.name, pair[0]._replace(modifier=shared_modifier(pair))))
    sides = [Query(left_fields, left.clauses).term, Query(right_fields, right.clauses).term]
    source = scope.new_source("", typed_columns(results))
    return list(source.fields), group(f"{node['op']} {node.get('all')}", sides)


def _values(lists: list[Node], scope: QueryScope) -> tuple[list[Field], Term]:
    """Read the rows of VALUES. Return its result columns, and where they come from."""
    rows = [expanded(row["List"]["items"], scope) for row in lists]
    if len({len(row) for row in rows}) > 1:
        raise UnresolvedError("rows of VALUES of unequal length")
    columns = [unify(column, scope) for column in zip(*rows, strict=True)]
    results = [
        Field(f"column{i}", column[0]._replace(modifier=shared_modifier(column)))
        for i, column in enumerate(columns, 1)
    ]
    source = scope.new_source(_VALUES_ALIAS, typed_columns(results))
    scope.sources.append(source)
    return list(source.fields), group(_VALUES, (group("column", column) for column in columns))


def _only_values(from_clause: Term, scope: QueryScope) -> Term | None:
    """Return the VALUES that the server wrapped in a SELECT to rename its columns, or else None."""
    if [source.alias for source in scope.sources] != [_VALUES_ALIAS]:
        return None
    item = from_clause.args[0]
    if item.head != "query":
        return None
    clauses = item.args[0]
    inner_source = clauses.args[1]
    return inner_source if inner_source.head == _VALUES else None


class _KeyReader:
    """Reads keys of ORDER BY, GROUP BY and DISTINCT ON, which may name or number a result.

    An untyped result column becomes text once it is used as a key, so `fields` is changed in place.
    """

    def __init__(self, fields: list[Field], scope: QueryScope) -> None:
        self.fields = fields
        self.scope = scope

    def read(self, node: Node, *, prefer_input: bool = False) -> Term:
        """Return the expression that a key stands for.

        A bare name means a result column before it means a source's column. In GROUP BY it is the
        other way round, which `prefer_input` asks for.
        """
        position = self._position(node, prefer_input)
        if position is None:
            return typed(self.scope.term(node), self.scope)
        name, term = self.fields[position]
        self.fields[position] = Field(name, typed(term, self.scope))
        return self.fields[position].term

    def _position(self, node: Node, prefer_input: bool) -> int | None:
        """Return the index of the result column that a key names or numbers, if it does."""
        if "ival" in node.get("A_Const", ()):
            number: int = node["A_Const"]["ival"].get("ival", 0)
            if not 0 < number <= len(self.fields):
                raise UnresolvedError(f"result column {number}")
            return number - 1
        parts = node.get("ColumnRef", {}).get("fields", ())
        is_bare_name = len(parts) == 1 and "String" in parts[0]
        if not is_bare_name:
            return None
        (name,) = strings(parts)
        if prefer_input and self.scope.own_column(name):
            return None
        return next((i for i, field in enumerate(self.fields) if field.name == name), None)

    def grouping(self, nodes: list[Node]) -> list[Term]:
        """Read the items of a GROUP BY."""
        keys: list[Term] = []
        for node in nodes:
            if node.get("RowExpr", {}).get("row_format") == "COERCE_IMPLICIT_CAST":
                # GROUP BY (a, b), without the word ROW, is GROUP BY a, b.
                keys += self.grouping(node["RowExpr"]["args"])
            elif "GroupingSet" in node:
                keys.append(group(node["GroupingSet"]["kind"], self._sets(node["GroupingSet"])))
            else:
                keys.append(self.read(node, prefer_input=True))
        return without_repeats(keys)

    def _sets(self, grouping_set: Node) -> Iterator[Term]:
        """Yield the members of ROLLUP, CUBE or GROUPING SETS. Nested sets are flattened."""
        for member in grouping_set.get("content", ()):
            if member.get("GroupingSet", {}).get("kind") == "GROUPING_SET_SETS":
                yield from self._sets(member["GroupingSet"])
            else:
                yield group("set", self.grouping([member]))

    def distinct(self, nodes: list[Node]) -> Term:
        """Read a DISTINCT or DISTINCT ON clause, which may be empty."""
        if nodes == [{}]:  # the parser's form of a plain DISTINCT, whose keys are all results
            self.fields[:] = [Field(name, typed(term, self.scope)) for name, term in self.fields]
            return group("distinct")
        # The server reorders these to follow ORDER BY.
        keys = [self.read(node) for node in nodes]
        return group("distinct on", without_repeats(keys), unordered=True)


def _limits(node: Node, scope: QueryScope) -> Term:
    limits = [_limit(node.get("limitCount"), scope), _limit(node.get("limitOffset"), scope)]
    with_ties = node.get("limitOption") == "LIMIT_OPTION_WITH_TIES"
    return group(f"limit {with_ties}", limits)


def _limit(node: Node | None, scope: QueryScope) -> Term:
    """Read the number of a LIMIT or OFFSET. NULL, which ALL is parsed as, means none."""
    if node is None:
        return NOTHING
    number = cast(scope.term(node), scope.types["int8"], scope)
    return NOTHING if number.role == "null" else number


def _locks(clauses: list[Node], scope: QueryScope) -> Iterator[Term]:
    """Yield a term for each source that FOR UPDATE or its like locks: without OF, every one."""
    for _, clause in map(unwrap, clauses):
        names = [locked["RangeVar"]["relname"] for locked in clause.get("lockedRels", ())]
        for source in scope.sources:
            is_locked = source.alias in names if names else bool(source.alias)
            if is_locked:
                yield group(f"{clause['strength']} {clause['waitPolicy']}", [source.row])
