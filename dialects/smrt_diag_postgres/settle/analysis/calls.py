"""Calls of functions, aggregates and window functions."""

from collections.abc import Callable, Sequence

from smrt_diag_postgres.settle.analysis.casts import array, cast, condition, typed
from smrt_diag_postgres.settle.analysis.overloads import Call, Match, Routine
from smrt_diag_postgres.settle.analysis.scope import QueryScope
from smrt_diag_postgres.settle.analysis.terms import (
    NOTHING,
    Term,
    Type,
    TypeCategory,
    TypeKind,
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


def keyword_function(node: Node, scope: QueryScope) -> Term:
    """Read a call without parentheses, such as CURRENT_DATE, or one like CURRENT_TIME(3)."""
    has_precision = node["op"].endswith("_N")
    precision = str(node.get("typmod", 0)) if has_precision else ""
    return _keyword(keyword_of(node), scope, precision)


def _keyword(name: str, scope: QueryScope, precision: str = "") -> Term:
    keyword = _KEYWORDS.get(name, name)
    result = scope.types[_KEYWORD_TYPES.get(keyword, "name")]
    return Term(keyword, (), result, modifier=precision)


def function_call(node: Node, scope: QueryScope) -> Term:
    term, _ = resolved_call(node, scope)
    return term


def resolved_call(node: Node, scope: QueryScope) -> tuple[Term, Routine | None]:
    """Read a FuncCall. Return its term, and its function unless it is a cast written as a call."""
    arguments, keywords = _arguments(node, scope)
    order = sort_keys(node.get("agg_order"), scope.term, scope)
    within_group = node.get("agg_within_group")
    if within_group:  # the sort keys are arguments too
        arguments += [key.args[0] for key in order]
    call = Call(
        names=tuple(function_names(node, scope.types.major)),
        path=scope.context.path,
        arguments=tuple(argument.type for argument in arguments),
        keywords=keywords,
        may_spread=not node.get("func_variadic"),
    )
    if as_cast := _cast_by_call(call, arguments, scope):
        return as_cast, None

    match = scope.context.resolver.resolve(call)
    parameters = match.parameters
    if within_group and match.spread and len(arguments) == 2 * len(order):
        parameters = _hypothetical_parameters(call.arguments, scope)
    converted = [
        cast(argument, parameter, scope)
        for argument, parameter in zip(arguments, parameters, strict=True)
    ]
    term = _call_term(match, converted, scope, passes_array=not call.may_spread)
    if order or node.keys() & {"agg_distinct", "agg_filter", "over"}:
        # A sort key that is also an argument is converted with it.
        conversions = dict(zip(arguments, converted, strict=True))
        order = [group(key.head, [conversions.get(key.args[0], key.args[0])]) for key in order]
        term = _aggregate(node, term, order, scope)
    return term, match.routine


def _arguments(node: Node, scope: QueryScope) -> tuple[list[Term], tuple[str, ...]]:
    """Return a call's arguments, and the names of those that have one, which come last."""
    written = node.get("args", ())
    named = [argument["NamedArgExpr"] for argument in written if "NamedArgExpr" in argument]
    positional = written[: len(written) - len(named)]
    arguments = scope.terms([*positional, *(argument["arg"] for argument in named)])
    return arguments, tuple(argument["name"] for argument in named)


def _hypothetical_parameters(arguments: tuple[Type, ...], scope: QueryScope) -> tuple[Type, ...]:
    """In rank(a) WITHIN GROUP (ORDER BY b) and its like, a and b get one type."""
    half = len(arguments) // 2
    common = [
        scope.types.common([sorted_by, direct])
        for direct, sorted_by in zip(arguments[:half], arguments[half:], strict=True)
    ]
    return (*common, *common)


def _aggregate(node: Node, call: Term, order: list[Term], scope: QueryScope) -> Term:
    """Add a call's DISTINCT, ORDER BY, FILTER and OVER to it."""
    clauses = (
        ordering("distinct" if node.get("agg_distinct") else "all", order),
        condition(node["agg_filter"], scope) if "agg_filter" in node else NOTHING,
        window(node["over"], scope) if "over" in node else NOTHING,
    )
    return Term("aggregate", (call, *clauses), call.type)


def _cast_by_call(call: Call, arguments: Sequence[Term], scope: QueryScope) -> Term | None:
    """Read `date(x)` as `x::date`. Return None for any other call, or for a user's function."""
    if len(arguments) != 1:
        return None
    target = scope.types.find(call.names)
    if not target or target.kind == TypeKind.COMPOSITE:
        return None
    argument = arguments[0]
    try:
        match = scope.context.resolver.resolve(call)
    except UnresolvedError:
        return cast(argument, target, scope)
    # As in func_get_detail, only an exact match goes before a cast that needs no function.
    is_exact = match.parameters == call.arguments
    if not is_exact and scope.types.needs_no_function(argument.type, target):
        return cast(argument, target, scope)
    # A built-in function that is named after the type it returns is that type's cast.
    if match.routine.built_in and match.routine.result is target and target.kind == TypeKind.BASE:
        return cast(cast(argument, match.parameters[0], scope), target, scope)
    return None


def _call_term(
    match: Match, arguments: Sequence[Term], scope: QueryScope, *, passes_array: bool
) -> Term:
    """Return the term for a resolved call. `passes_array` says that it was written VARIADIC."""
    routine = match.routine
    if routine.built_in and routine.name.name in _KEYWORDS:
        return _keyword(routine.name.name, scope)
    args = _in_parameter_order(match, arguments)
    if match.spread and match.parameters[-1].kind != TypeKind.PSEUDO:
        # The server packs the last arguments into one array, except for VARIADIC "any".
        fixed = len(routine.inputs) - 1
        array_type = scope.types.array_of(match.parameters[-1])
        args[fixed:] = [array(args[fixed:], array_type, scope)]
        passes_array = True
    listed = "{}, " * (len(args) - 1) + "VARIADIC {}" if passes_array else slots(len(args))
    schema, name = routine.name
    if routine.built_in:
        name = _SYNONYMS.get(name, name)
    elif name == "gen_random_uuid" and not args:
        schema = CATALOG  # pgcrypto's only calls the built-in one
    head = f"{quote(schema)}.{quote(name)}({listed})"
    return construct(head, args, routine.result, "pure" if routine.pure else "opaque")


def _in_parameter_order(match: Match, arguments: Sequence[Term]) -> list[Term]:
    """Return the arguments by position, with `NOTHING` for a parameter that is skipped."""
    given = dict(zip(match.positions, arguments, strict=True))
    routine = match.routine
    if routine.built_in and routine.name.name in _WORD_ARGUMENTS:
        position = _WORD_ARGUMENTS[routine.name.name]
        word = given.get(position)
        if word and word.role == "literal":
            given[position] = word._replace(head=word.head.lower())
    last_position = max(given, default=-1)
    return [given.get(position, NOTHING) for position in range(last_position + 1)]


def sort_keys(
    items: list[Node] | None, read: Callable[[Node], Term], scope: QueryScope
) -> list[Term]:
    """Read the items of an ORDER BY, which may be absent."""
    return [sort_key(item["SortBy"], read, scope) for item in items or ()]


def sort_key(node: Node, read: Callable[[Node], Term], scope: QueryScope) -> Term:
    """Read a SortBy. The head is its direction, and the one argument is what `read` returns."""
    using = strings(node.get("useOp"))
    if using:
        operator = using[-1]
    elif node["sortby_dir"] == "SORTBY_DESC":
        operator = ">"
    else:
        operator = "<"
    nulls = node["sortby_nulls"].removeprefix("SORTBY_NULLS_")
    if nulls == "DEFAULT":  # NULL counts as larger than any value
        nulls = "FIRST" if operator == ">" else "LAST"
    return group(f"{operator} NULLS {nulls}", [typed(read(node["node"]), scope)])


def without_repeats(keys: Sequence[Term]) -> list[Term]:
    """Return the first of each set of equal grouping keys, which is all that the server keeps."""
    return list(dict.fromkeys(keys))


def ordering(head: str, keys: Sequence[Term]) -> Term:
    """Group sort keys. The server keeps only the first on an expression, whatever its direction."""
    first: dict[Term, Term] = {}
    for key in keys:
        first.setdefault(key.args[0], key)
    return group(head, first.values())


def window(node: Node, scope: QueryScope) -> Term:
    """Read an OVER clause, with the named windows that it builds on written out."""
    node = _whole_window(node, scope)
    partition = [typed(term, scope) for term in scope.terms(node.get("partitionClause"))]
    order = sort_keys(node.get("orderClause"), scope.term, scope)
    options = node["frameOptions"] & ~_FRAME_SPELLING
    offsets = [scope.term(node[end]) for end in ("startOffset", "endOffset") if end in node]
    offset_type = _offset_type(options, order, scope)
    clauses = [group("partition", without_repeats(partition)), ordering("order", order)]
    clauses += [cast(offset, offset_type, scope) for offset in offsets]
    return group(f"window {options}", clauses)


def _whole_window(node: Node, scope: QueryScope) -> Node:
    """Return a window's definition, with the PARTITION BY and ORDER BY that it inherits."""
    if "name" in node:  # OVER w
        node = _named_window(node["name"], scope)
    parent = node
    while "refname" in parent:  # OVER (w ORDER BY ...)
        parent = _named_window(parent["refname"], scope)
        inherited = {key: value for key, value in parent.items() if key.endswith("Clause")}
        node = inherited | node
    return node


def _named_window(name: str, scope: QueryScope) -> Node:
    if name not in scope.windows:
        raise UnresolvedError(f"window {name}")
    return scope.windows[name]


def _offset_type(options: int, order: list[Term], scope: QueryScope) -> Type:
    """Return the type of n in `n PRECEDING`: a count, or in RANGE a distance between sort keys."""
    types = scope.types
    if not (options & _FRAME_RANGE and order):
        return types["int8"]
    key_type = order[0].args[0].type.base
    if key_type in types.integers:
        return types["int8"]
    return key_type if key_type.category == TypeCategory.NUMBER else types["interval"]
