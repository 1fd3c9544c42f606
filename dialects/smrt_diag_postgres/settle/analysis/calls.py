"""Calls of functions, aggregates and window functions."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from smrt_diag_postgres.settle.analysis.casts import array, cast, condition, typed
from smrt_diag_postgres.settle.analysis.overloads import Call, Match, Routine
from smrt_diag_postgres.settle.analysis.scope import Scope
from smrt_diag_postgres.settle.analysis.terms import (
    NOTHING,
    Term,
    UnresolvedError,
    construct,
    group,
    slots,
)
from smrt_diag_postgres.syntax.labels import function_names, keyword_of
from smrt_diag_postgres.syntax.names import CATALOG, quote
from smrt_diag_postgres.syntax.parser import Node, strings

# Functions that are also keywords, by the keyword.
_KEYWORDS = {
    "now": "current_timestamp",
    "transaction_timestamp": "current_timestamp",
    "current_role": "current_user",
    "user": "current_user",
    "current_user": "current_user",
    "session_user": "session_user",
    "current_schema": "current_schema",
    "current_database": "current_catalog",
}
_KEYWORD_TYPES = {
    "current_date": "date",
    "current_time": "timetz",
    "current_timestamp": "timestamptz",
    "localtime": "time",
    "localtimestamp": "timestamp",
}
_SYNONYMS = {"char_length": "length", "character_length": "length", "ceiling": "ceil"}
# Functions that take a word in any case, with its position.
_WORD_ARGUMENTS = {
    "extract": 0,
    "date_part": 0,
    "date_trunc": 0,
    "normalize": 1,
    "is_normalized": 1,
}
# Bits of a window's frame options.
_FRAME_SPELLING = 0x01 | 0x10  # whether it was written out, and with BETWEEN
_FRAME_RANGE = 0x02


def keyword_function(node: Node, scope: Scope) -> Term:
    precision = str(node.get("typmod", 0)) if node["op"].endswith("_N") else ""
    return _keyword(keyword_of(node), scope, precision)


def _keyword(name: str, scope: Scope, precision: str = "") -> Term:
    name = _KEYWORDS.get(name, name)
    return Term(name, (), scope.types[_KEYWORD_TYPES.get(name, "name")], modifier=precision)


def function_call(node: Node, scope: Scope) -> Term:
    return resolved_call(node, scope)[0]


def resolved_call(node: Node, scope: Scope) -> tuple[Term, Routine | None]:
    """Return a call, and its function unless it is a cast written as a call."""
    written = node.get("args", ())
    named = [argument["NamedArgExpr"] for argument in written if "NamedArgExpr" in argument]
    arguments = scope.terms([*written[: len(written) - len(named)], *(a["arg"] for a in named)])
    order = [sort_key(item["SortBy"], scope.term, scope) for item in node.get("agg_order", ())]
    if node.get("agg_within_group"):
        arguments += [key.args[0] for key in order]
    call = Call(
        tuple(function_names(node, scope.types.major)),
        scope.context.path,
        tuple(argument.type for argument in arguments),
        tuple(argument["name"] for argument in named),
        may_spread=not node.get("func_variadic"),
    )
    if as_cast := _cast_by_call(call, arguments, scope):
        return as_cast, None
    match = scope.context.resolver.resolve(call)
    parameters = match.parameters
    if node.get("agg_within_group") and match.spread and len(arguments) == 2 * len(order):
        # In rank(a) WITHIN GROUP (ORDER BY b) and its like, a and b get one type.
        pairs = zip(call.arguments, call.arguments[len(order) :], strict=False)
        parameters = tuple(scope.types.common(pair[::-1]) for pair in pairs) * 2
    converted = [cast(*pair, scope) for pair in zip(arguments, parameters, strict=True)]
    term = _applied(match, converted, scope, is_packed=not call.may_spread)
    if order or node.keys() & {"agg_distinct", "agg_filter", "over"}:
        # A sort key that is also an argument is converted with it.
        conversions = dict(zip(arguments, converted, strict=True))
        order = [group(key.head, [conversions.get(key.args[0], key.args[0])]) for key in order]
        term = _aggregate(node, term, order, scope)
    return term, match.routine


def _aggregate(node: Node, call: Term, order: list[Term], scope: Scope) -> Term:
    clauses = (
        ordering("distinct" if node.get("agg_distinct") else "all", order),
        condition(node["agg_filter"], scope) if "agg_filter" in node else NOTHING,
        window(node["over"], scope) if "over" in node else NOTHING,
    )
    return Term("aggregate", (call, *clauses), call.type)


def _cast_by_call(call: Call, arguments: Sequence[Term], scope: Scope) -> Term | None:
    """Read `date(x)` as `x::date`, unless it calls a function of the user's."""
    target = scope.types.find(call.names) if len(arguments) == 1 else None
    if not target or target.kind == "c":
        return None
    (argument,), match = arguments, None
    with suppress(UnresolvedError):
        match = scope.context.resolver.resolve(call)
    is_exact = match and match.parameters == call.arguments
    if not match or (not is_exact and scope.types.needs_no_function(argument.type, target)):
        return cast(argument, target, scope)
    if match.routine.built_in and match.routine.result is target and target.kind == "b":
        return cast(cast(argument, match.parameters[0], scope), target, scope)
    return None


def _applied(match: Match, arguments: Sequence[Term], scope: Scope, *, is_packed: bool) -> Term:
    routine = match.routine
    if routine.built_in and routine.name.name in _KEYWORDS:
        return _keyword(routine.name.name, scope)
    given = dict(zip(match.positions, arguments, strict=True))
    position = _WORD_ARGUMENTS.get(routine.name.name, -1)
    if routine.built_in and (word := given.get(position)) and word.role == "literal":
        given[position] = word._replace(head=word.head.lower())
    args = [given.get(position, NOTHING) for position in range(max(given, default=-1) + 1)]
    if match.spread and match.parameters[-1].kind != "p":
        fixed = len(routine.inputs) - 1
        args[fixed:] = [array(args[fixed:], scope.types.array_of(match.parameters[-1]), scope)]
        is_packed = True
    listed = f"{'{}, ' * (len(args) - 1)}VARIADIC {{}}" if is_packed else slots(len(args))
    schema, name = routine.name
    if routine.built_in:
        name = _SYNONYMS.get(name, name)
    elif name == "gen_random_uuid" and not args:
        schema = CATALOG  # pgcrypto's only calls the built-in one
    head = f"{quote(schema)}.{quote(name)}({listed})"
    return construct(head, args, routine.result, "pure" if routine.pure else "opaque")


def sort_key(node: Node, read: Callable[[Node], Term], scope: Scope) -> Term:
    symbol = strings(node.get("useOp"))[-1:]
    descending = node["sortby_dir"] == "SORTBY_DESC" or symbol == [">"]
    nulls = node["sortby_nulls"].removeprefix("SORTBY_NULLS_")
    if nulls == "DEFAULT":
        nulls = "FIRST" if descending else "LAST"
    direction = symbol[0] if symbol else "<>"[descending]
    return group(f"{direction} NULLS {nulls}", [typed(read(node["node"]), scope)])


def without_repeats(keys: Sequence[Term]) -> list[Term]:
    """The server keeps only the first of equal grouping keys."""
    return list(dict.fromkeys(keys))


def ordering(head: str, keys: Sequence[Term]) -> Term:
    """The server keeps only the first sort key on an expression, whatever the direction."""
    first: dict[Term, Term] = {}
    for key in keys:
        first.setdefault(key.args[0], key)
    return group(head, first.values())


def window(node: Node, scope: Scope) -> Term:
    """Read an OVER clause, with the named windows that it builds on written out."""
    if "name" in node:
        node = _named_window(node["name"], scope)
    inherited = node
    while "refname" in inherited:
        inherited = _named_window(inherited["refname"], scope)
        node = {k: v for k, v in inherited.items() if k.endswith("Clause")} | node
    partition = [typed(term, scope) for term in scope.terms(node.get("partitionClause"))]
    order = [sort_key(item["SortBy"], scope.term, scope) for item in node.get("orderClause", ())]
    options = node["frameOptions"] & ~_FRAME_SPELLING
    offsets = [scope.term(node[end]) for end in ("startOffset", "endOffset") if end in node]
    offset_type = scope.types["int8"]
    if options & _FRAME_RANGE and order:
        sorted_type = order[0].args[0].type.base
        if sorted_type not in scope.types.integers:
            offset_type = sorted_type if sorted_type.category == "N" else scope.types["interval"]
    return group(
        f"window {options}",
        [
            group("partition", without_repeats(partition)),
            ordering("order", order),
            *(cast(offset, offset_type, scope) for offset in offsets),
        ],
    )


def _named_window(name: str, scope: Scope) -> Node:
    if name not in scope.windows:
        raise UnresolvedError(f"window {name}")
    return scope.windows[name]
