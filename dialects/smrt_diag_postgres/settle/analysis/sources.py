"""FROM clauses: relations, subqueries, functions and joins."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from smrt_diag_postgres.settle.analysis.calls import resolved_call
from smrt_diag_postgres.settle.analysis.casts import cast, condition, shared_modifier, typed, unify
from smrt_diag_postgres.settle.analysis.documents import parts_of
from smrt_diag_postgres.settle.analysis.operators import junction, operation
from smrt_diag_postgres.settle.analysis.scope import (
    Field,
    Query,
    Scope,
    Source,
    renamed,
    typed_columns,
)
from smrt_diag_postgres.settle.analysis.terms import (
    Term,
    UnresolvedError,
    UnsupportedError,
    construct,
    group,
)
from smrt_diag_postgres.settle.analysis.types import Typed
from smrt_diag_postgres.syntax.labels import label
from smrt_diag_postgres.syntax.parser import Node, name_parts, strings, unwrap


class Item(NamedTuple):
    term: Term
    sources: list[Source]  # the last one has the item's own columns


def read_from(nodes: list[Node] | None, scope: Scope) -> Term:
    """Read a FROM clause, and make its sources visible in the scope."""
    terms = []
    for node in nodes or ():
        item = _item(node, scope)
        scope.sources += item.sources
        terms.append(item.term)
    return group("from", terms)


def subquery(statement: Node, scope: Scope, *, is_rule_action: bool = False) -> Query:
    query = scope.query(statement, is_rule_action=is_rule_action)
    return query._replace(fields=[Field(name, typed(t, scope)) for name, t in query.fields])


def relation(node: Node, scope: Scope) -> Item:
    name = node["relname"]
    if "schemaname" not in node:
        for outer in scope.outwards():
            if common := outer.common_tables.get(name):
                source = scope.new_source(name, typed_columns(common.fields))
                return Item(common.clauses, [_aliased(source, node)])
    source = scope.relation(name_parts(node))
    head = source.row.type.sql if node.get("inh") else f"ONLY {source.row.type.sql}"
    return Item(group(head), [_aliased(source, node)])


def _item(node: Node, scope: Scope) -> Item:
    kind, fields = unwrap(node)
    if kind not in _READERS:
        raise UnsupportedError(kind)
    return _READERS[kind](fields, scope)


def _aliased(source: Source, node: Node) -> Source:
    if "alias" not in node:
        return source
    alias = node["alias"]
    fields = renamed(source.fields, strings(alias.get("colnames")))
    return source._replace(alias=alias["aliasname"], fields=fields)


def _subselect(node: Node, scope: Scope) -> Item:
    query = subquery(node["subquery"], scope if node.get("lateral") else scope.seeing(()))
    return Item(query.term, [_aliased(scope.new_source("", typed_columns(query.fields)), node)])


def _sample(node: Node, scope: Scope) -> Item:
    item = _item(node["relation"], scope)
    written = [*node["args"], *([node["repeatable"]] if "repeatable" in node else ())]
    args = [cast(term, scope.types["float8"], scope) for term in scope.terms(written)]
    return item._replace(term=group(f"sample {strings(node['method'])[-1]}", [item.term, *args]))


def _functions(node: Node, scope: Scope) -> Item:
    calls = list(_function_calls(node))
    alias = node.get("alias", {}).get("aliasname")
    terms, columns = [], []
    for call, definitions in calls:
        scalar_name = alias if alias and len(calls) == 1 else label(call, scope.types.major)
        term, own = _function(call, definitions, scalar_name, scope)
        terms.append(term)
        columns += own
    row_type = terms[0].type if len(terms) == 1 and not node.get("ordinality") else None
    if node.get("ordinality"):
        columns.append(("ordinality", Typed(scope.types["int8"])))
    source = scope.new_source(label(calls[0][0], scope.types.major), columns)
    if row_type:
        is_scalar = row_type.base.kind not in "cp"
        row = source.fields[0].term if is_scalar else source.row._replace(type=row_type)
        source = source._replace(row=row)
    head = f"functions returning {[(found.oid, modifier) for _, (found, modifier) in columns]}"
    return Item(group(head, terms), [_aliased(source, node)])


def _function_calls(node: Node) -> Iterator[tuple[Node, list[Node]]]:
    for entry in node["functions"]:
        call, definitions = entry["List"]["items"]
        fields = call.get("FuncCall", {})
        if strings(fields.get("funcname")) == ["unnest"] and len(fields.get("args", ())) > 1:
            yield from (({"FuncCall": {**fields, "args": [arg]}}, []) for arg in fields["args"])
        else:
            yield call, definitions.get("List", {}).get("items") or node.get("coldeflist", [])


def _function(
    call: Node, definitions: list[Node], scalar_name: str, scope: Scope
) -> tuple[Term, list[tuple[str, Typed]]]:
    term, routine = (
        resolved_call(call["FuncCall"], scope) if "FuncCall" in call else (scope.term(call), None)
    )
    if definitions:
        defined = (definition["ColumnDef"] for definition in definitions)
        return term, [(c["colname"], scope.types.named(c["typeName"])) for c in defined]
    if term.type.base.kind == "c":
        return term, list(scope.context.columns(term.type.base).items())
    outputs = routine.outputs if routine else ()
    return term, [((outputs[0][0] if outputs else "") or scalar_name, Typed(term.type))]


def _document_table(node: Node, scope: Scope) -> Item:
    """Read XMLTABLE or JSON_TABLE, in which the server fills in many defaults."""
    columns = list(_document_columns(node["columns"], scope))
    clauses = {key: value for key, value in node.items() if key not in ("alias", "lateral")}
    types = group(str([(found.oid, modifier) for _, (found, modifier) in columns]))
    term = Term("document table", (types, *parts_of(clauses, scope)), role="loose")
    name = "xmltable" if "docexpr" in node else "json_table"
    return Item(term, [_aliased(scope.new_source(name, columns), node)])


def _document_columns(nodes: list[Node], scope: Scope) -> Iterator[tuple[str, Typed]]:
    for _, column in map(unwrap, nodes):
        if "columns" in column:
            yield from _document_columns(column["columns"], scope)
            continue
        written = column.get("typeName")
        found = scope.types.named(written) if written else Typed(scope.types["int4"])
        yield column.get("colname") or column["name"], found


def _join(node: Node, scope: Scope) -> Item:
    left = _item(node["larg"], scope)
    right = _item(node["rarg"], scope.seeing([*scope.sources, *left.sources]))
    inner = [*left.sources, *right.sources]
    sides = left.sources[-1].fields, right.sources[-1].fields
    left_columns, right_columns = map(dict, sides)
    shared = strings(node.get("usingClause"))
    if node.get("isNatural"):
        shared = [name for name in left_columns if name in right_columns]
    if not all(name in left_columns and name in right_columns for name in shared):
        raise UnresolvedError("a column of USING")
    pairs = {name: (left_columns[name], right_columns[name]) for name in shared}
    tests = [operation(["="], pair, scope) for pair in pairs.values()]
    if "quals" in node:
        tests.append(condition(node["quals"], scope.seeing(inner)))
    test = junction("AND", tests or [Term("true", (), scope.types.boolean, "literal")], scope)

    merged = [Field(name, _merged(node["jointype"], *pair, scope)) for name, pair in pairs.items()]
    fields = [*merged, *(field for side in sides for field in side if field.name not in pairs)]
    joined = scope.new_source("", ())._replace(fields=fields)
    visible = [] if "alias" in node else [source._replace(open=False) for source in inner]
    if using_alias := node.get("join_using_alias"):
        visible.append(Source(using_alias["aliasname"], merged, joined.row, open=False))
    term = group(node["jointype"], [left.term, right.term, test])
    return Item(term, [*visible, _aliased(joined, node)])


def _merged(join_type: str, left: Term, right: Term, scope: Scope) -> Term:
    """Return what the bare name of a column in USING stands for."""
    converted = unify([left, right], scope)
    if join_type == "JOIN_FULL":
        either = construct("COALESCE({}, {})", converted, converted[0].type)
        return either._replace(modifier=shared_modifier(converted))
    only_right_is_plain = converted[0] != left and converted[1] == right
    takes_right = join_type == "JOIN_RIGHT" or (join_type == "JOIN_INNER" and only_right_is_plain)
    return converted[takes_right]


_READERS: dict[str, Callable[[Node, Scope], Item]] = {
    "JoinExpr": _join,
    "JsonTable": _document_table,
    "RangeFunction": _functions,
    "RangeSubselect": _subselect,
    "RangeTableFunc": _document_table,
    "RangeTableSample": _sample,
    "RangeVar": relation,
}
