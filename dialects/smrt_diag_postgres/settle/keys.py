"""Partition keys and bounds, and the indexes of materialized views."""

from smrt_diag.model import Table
from smrt_diag_postgres.catalog import traits
from smrt_diag_postgres.settle.analysis.casts import by_value, cast, collate, is_widened_time, typed
from smrt_diag_postgres.settle.analysis.queries import optional_condition
from smrt_diag_postgres.settle.analysis.scope import QueryScope
from smrt_diag_postgres.settle.analysis.terms import Term, UnresolvedError, UnsupportedError, group
from smrt_diag_postgres.settle.planner import outline
from smrt_diag_postgres.syntax.names import dotted
from smrt_diag_postgres.syntax.parser import (
    Node,
    fingerprint,
    key_expression,
    parse,
    parse_partition_key,
    strings,
    unwrap,
)

_READ_FIELDS = ("name", "expr", "collation", "opclass", "location")


def partition_key(text: str, scope: QueryScope) -> Term:
    """Read what follows PARTITION BY."""
    specification = parse_partition_key(text)
    return group(specification["strategy"], _keys(specification["partParams"], scope))


def partition_bound(partition: Table, text: str, scope: QueryScope) -> Term:
    """Read a partition's FOR VALUES or DEFAULT, with the types of its live parent's key."""
    parent = scope.context.live.tables.get(partition.parents[0])
    if not parent or traits.PARTITION_KEY not in parent.traits:
        raise UnresolvedError("the partition key")
    over_parent = scope.seeing([scope.relation(parent.name)])
    elements = parse_partition_key(parent.traits[traits.PARTITION_KEY])["partParams"]
    keys = [key.args[0] for key in _keys(elements, over_parent)]
    bound = parse(f"CREATE TABLE t PARTITION OF t {text}")[0]["CreateStmt"]["partbound"]
    if listed := bound.get("listdatums"):
        values = dict.fromkeys(_bound_value(node, keys[0], scope) for node in listed)
        return group("list", values, unordered=True)
    ends = []
    for end in ("lowerdatums", "upperdatums"):
        if end in bound:
            pairs = zip(bound[end], keys, strict=False)
            ends.append(group(end, (_bound_value(node, key, scope) for node, key in pairs)))
    # A range has two ends, a hash partition two numbers, and the default partition neither.
    return group(f"{bound.get('modulus')} {bound.get('remainder')}", ends)


def index(text: str, scope: QueryScope) -> Term:
    """Read what follows the view's name in CREATE INDEX."""
    statement = parse(f"CREATE INDEX ON t {text}")[0]["IndexStmt"]
    keys = _keys(statement.pop("indexParams"), scope)
    predicate = optional_condition(statement.pop("whereClause", None), scope)
    return group(fingerprint(statement), [*keys, predicate])


def _keys(elements: list[Node], scope: QueryScope) -> list[Term]:
    """Return a term for each key, whose head has its options and whose argument is its value."""
    keys = []
    for _, element in map(unwrap, elements):
        term = typed(scope.term(key_expression(element)), scope)
        if collation := strings(element.get("collation")):
            term = collate(term, dotted(collation))
        operator_class = strings(element.get("opclass"))[-1:]
        if (
            operator_class == [f"{term.type.base}_ops"]
            and term.type.base is not scope.types["varchar"]
        ):
            operator_class = []  # the default of a built-in type is named after it
        order = {key: value for key, value in element.items() if key not in _READ_FIELDS}
        keys.append(group(f"{operator_class} {fingerprint(order)}", [term]))
    return keys


def _bound_value(node: Node, key: Term, scope: QueryScope) -> Term:
    """Read one value of a bound as the type of its key.

    The server evaluates a bound once and stores the value, so one that calls a function raises
    `UnsupportedError`.
    """
    if "ColumnRef" in node:
        return group(strings(node["ColumnRef"]["fields"])[-1])  # MINVALUE or MAXVALUE
    target = key.type.base
    converted = cast(by_value(scope.term(node)), target, scope)
    term = cast(by_value(converted), target, scope, key.modifier)
    if term.role != "literal" and not is_widened_time(term) and outline(term).parts:
        raise UnsupportedError("a computed bound")
    return term
