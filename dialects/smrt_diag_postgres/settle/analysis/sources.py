"""FROM clauses: relations, subqueries, functions and joins."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from smrt_diag_postgres.settle.analysis.calls import resolved_call
from smrt_diag_postgres.settle.analysis.casts import cast, condition, shared_modifier, typed, unify
from smrt_diag_postgres.settle.analysis.documents import parts_of
from smrt_diag_postgres.settle.analysis.operators import junction, operation
from smrt_diag_postgres.settle.analysis.scope import (
    Field,
    Query,
    QueryScope,
    Source,
    renamed,
    typed_columns,
)
from smrt_diag_postgres.settle.analysis.terms import (
    Term,
    TypeKind,
    UnresolvedError,
    UnsupportedError,
    construct,
    group,
)
from smrt_diag_postgres.settle.analysis.types import Typed
from smrt_diag_postgres.syntax.labels import label
from smrt_diag_postgres.syntax.parser import Node, name_parts, strings, unwrap


class FromItem(NamedTuple):
    """An item of a FROM clause, and the sources that it makes visible."""

    term: Term
    sources: list[Source]  # the last one has the item's own columns


def read_from(nodes: list[Node] | None, scope: QueryScope) -> Term:
    """Read a FROM clause, and make its sources visible in the scope."""
    terms = []
    for node in nodes or ():
        item = _item(node, scope)
        scope.sources += item.sources
        terms.append(item.term)
    return group("from", terms)


def subquery(statement: Node, scope: QueryScope, *, is_rule_action: bool = False) -> Query:
    """Read a statement one level down, and make text of its untyped result columns."""
    query = scope.query(statement, is_rule_action=is_rule_action)
    return query._replace(fields=[Field(name, typed(term, scope)) for name, term in query.fields])


def relation(node: Node, scope: QueryScope) -> FromItem:
    """Read a RangeVar. A bare name means a table of WITH before it means a relation."""
    name = node["relname"]
    if "schemaname" not in node:
        for outer in scope.outwards():
            if common := outer.common_tables.get(name):
                source = scope.new_source(name, typed_columns(common.fields))
                return FromItem(common.clauses, [_aliased(source, node)])
    source = scope.relation(name_parts(node))
    head = source.row.type.sql if node.get("inh") else f"ONLY {source.row.type.sql}"
    return FromItem(group(head), [_aliased(source, node)])


def _item(node: Node, scope: QueryScope) -> FromItem:
    kind, fields = unwrap(node)
    if kind not in _READERS:
        raise UnsupportedError(kind)
    return _READERS[kind](fields, scope)


def _aliased(source: Source, node: Node) -> Source:
    """Return a source under the alias and column names that its node gives it, if any."""
    if "alias" not in node:
        return source
    alias = node["alias"]
    fields = renamed(source.fields, strings(alias.get("colnames")))
    return source._replace(alias=alias["aliasname"], fields=fields)


def _subselect(node: Node, scope: QueryScope) -> FromItem:
    # Only with LATERAL does it see the items before it.
    visible = scope if node.get("lateral") else scope.seeing([])
    query = subquery(node["subquery"], visible)
    source = scope.new_source("", typed_columns(query.fields))
    return FromItem(query.term, [_aliased(source, node)])


def _sample(node: Node, scope: QueryScope) -> FromItem:
    """Read a table with TABLESAMPLE."""
    item = _item(node["relation"], scope)
    written = list(node["args"])
    if "repeatable" in node:
        written.append(node["repeatable"])
    args = [cast(term, scope.types["float8"], scope) for term in scope.terms(written)]
    method = strings(node["method"])[-1]
    return item._replace(term=group(f"sample {method}", [item.term, *args]))


def _functions(node: Node, scope: QueryScope) -> FromItem:
    """Read a call in FROM, or the several of ROWS FROM, whose columns stand side by side."""
    major = scope.types.major
    calls = list(_function_calls(node))
    is_single = len(calls) == 1
    alias = node.get("alias", {}).get("aliasname")
    terms, columns = [], []
    for call, definitions in calls:
        scalar_name = alias if alias and is_single else label(call, major)
        term, call_columns = _function(call, definitions, scalar_name, scope)
        terms.append(term)
        columns += call_columns
    if node.get("ordinality"):
        columns.append(("ordinality", Typed(scope.types["int8"])))
    first_call, _ = calls[0]
    source = scope.new_source(label(first_call, major), columns)
    if is_single and not node.get("ordinality"):
        # The whole row is then the function's own result, even if that is a scalar.
        result = terms[0].type
        is_scalar = result.base.kind not in (TypeKind.COMPOSITE, TypeKind.PSEUDO)
        row = source.fields[0].term if is_scalar else source.row._replace(type=result)
        source = source._replace(row=row)
    head = f"functions returning {_signature(columns)}"
    return FromItem(group(head, terms), [_aliased(source, node)])


def _signature(columns: list[tuple[str, Typed]]) -> str:
    """Return a text for a head that tells lists of columns apart by their types."""
    return str([(column.type.oid, column.modifier) for _, column in columns])


def _function_calls(node: Node) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each call of a RangeFunction, with the definitions of its columns if it has any."""
    for entry in node["functions"]:
        call, own_definitions = entry["List"]["items"]
        fields = call.get("FuncCall", {})
        arguments = fields.get("args", ())
        if strings(fields.get("funcname")) == ["unnest"] and len(arguments) > 1:
            # The server stores unnest(a, b) as ROWS FROM (unnest(a), unnest(b)).
            for argument in arguments:
                yield {"FuncCall": {**fields, "args": [argument]}}, []
        else:
            yield call, own_definitions.get("List", {}).get("items") or node.get("coldeflist", [])


def _function(
    call: Node, definitions: list[Node], scalar_name: str, scope: QueryScope
) -> tuple[Term, list[tuple[str, Typed]]]:
    """Return a call and its columns. A scalar is named by its OUT parameter, or `scalar_name`."""
    if "FuncCall" in call:
        term, routine = resolved_call(call["FuncCall"], scope)
    else:  # COALESCE, CAST and others that only look like a call
        term, routine = scope.term(call), None
    if definitions:
        columns = [definition["ColumnDef"] for definition in definitions]
        return term, [
            (column["colname"], scope.types.named(column["typeName"])) for column in columns
        ]
    if term.type.base.kind == TypeKind.COMPOSITE:
        return term, list(scope.context.columns(term.type.base).items())
    output_name = routine.outputs[0][0] if routine and routine.outputs else ""
    return term, [(output_name or scalar_name, Typed(term.type))]


def _document_table(node: Node, scope: QueryScope) -> FromItem:
    """Read XMLTABLE or JSON_TABLE, in which the server fills in many defaults."""
    columns = list(_document_columns(node["columns"], scope))
    clauses = {key: value for key, value in node.items() if key not in ("alias", "lateral")}
    parts = (group(_signature(columns)), *parts_of(clauses, scope))
    term = Term("document table", parts, role="loose")
    name = "xmltable" if "docexpr" in node else "json_table"
    return FromItem(term, [_aliased(scope.new_source(name, columns), node)])


def _document_columns(nodes: list[Node], scope: QueryScope) -> Iterator[tuple[str, Typed]]:
    for _, column in map(unwrap, nodes):
        if "columns" in column:  # NESTED PATH
            yield from _document_columns(column["columns"], scope)
            continue
        name = column.get("colname") or column["name"]
        if type_name := column.get("typeName"):
            yield name, scope.types.named(type_name)
        else:  # FOR ORDINALITY
            yield name, Typed(scope.types["int4"])


def _join(node: Node, scope: QueryScope) -> FromItem:
    """Read a join. USING and NATURAL become the ON condition that they stand for."""
    join_type = node["jointype"]
    left = _item(node["larg"], scope)
    right = _item(node["rarg"], scope.seeing([*scope.sources, *left.sources]))
    inner_sources = [*left.sources, *right.sources]
    left_fields, right_fields = left.sources[-1].fields, right.sources[-1].fields
    using = _using_columns(node, left_fields, right_fields)

    tests = [operation(["="], pair, scope) for pair in using.values()]
    if "quals" in node:
        tests.append(condition(node["quals"], scope.seeing(inner_sources)))
    if not tests:  # CROSS JOIN is JOIN ON true
        tests.append(Term("true", (), scope.types.boolean, "literal"))
    term = group(join_type, [left.term, right.term, junction("AND", tests, scope)])

    # The columns of USING come first and once. The others of each side follow.
    merged = [Field(name, _merged(join_type, *pair, scope)) for name, pair in using.items()]
    others = [field for field in (*left_fields, *right_fields) if field.name not in using]
    joined = scope.new_source("", [])._replace(fields=[*merged, *others])
    # A bare name now means the join's column. An alias on the join hides its tables altogether.
    visible = []
    if "alias" not in node:
        visible = [source._replace(open=False) for source in inner_sources]
    if using_alias := node.get("join_using_alias"):
        visible.append(Source(using_alias["aliasname"], merged, joined.row, open=False))
    return FromItem(term, [*visible, _aliased(joined, node)])


def _using_columns(
    node: Node, left_fields: Sequence[Field], right_fields: Sequence[Field]
) -> dict[str, tuple[Term, Term]]:
    """Return the left and the right column for each name that USING or NATURAL joins on."""
    left, right = dict(left_fields), dict(right_fields)
    if node.get("isNatural"):
        names = [name for name in left if name in right]
    else:
        names = strings(node.get("usingClause"))
    if not all(name in left and name in right for name in names):
        raise UnresolvedError("a column of USING")
    return {name: (left[name], right[name]) for name in names}


def _merged(join_type: str, left: Term, right: Term, scope: QueryScope) -> Term:
    """Return what the bare name of a column in USING stands for, as buildMergedJoinVar does."""
    converted = unify([left, right], scope)
    converted_left, converted_right = converted
    if join_type == "JOIN_FULL":
        either = construct("COALESCE({}, {})", converted, converted_left.type)
        return either._replace(modifier=shared_modifier(converted))
    if join_type == "JOIN_RIGHT":
        return converted_right
    # In an inner join either side would do, and the server prefers one that needs no cast.
    only_left_is_cast = converted_left != left and converted_right == right
    if join_type == "JOIN_INNER" and only_left_is_cast:
        return converted_right
    return converted_left


_READERS: dict[str, Callable[[Node, QueryScope], FromItem]] = {
    "JoinExpr": _join,
    "JsonTable": _document_table,
    "RangeFunction": _functions,
    "RangeSubselect": _subselect,
    "RangeTableFunc": _document_table,
    "RangeTableSample": _sample,
    "RangeVar": relation,
}
