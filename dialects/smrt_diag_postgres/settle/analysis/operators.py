"""Operators, and the shorthands that the server stores as operators: IN, BETWEEN, LIKE..."""

from collections.abc import Iterable, Sequence

from smrt_diag_postgres.settle.analysis.casts import (
    ROW,
    array,
    by_value,
    cast,
    is_array,
    is_wider_time,
    typed,
)
from smrt_diag_postgres.settle.analysis.overloads import Call, Routine
from smrt_diag_postgres.settle.analysis.scope import Scope
from smrt_diag_postgres.settle.analysis.terms import (
    Role,
    Term,
    Type,
    UnresolvedError,
    construct,
    slots,
)
from smrt_diag_postgres.syntax.names import CATALOG, quote
from smrt_diag_postgres.syntax.parser import Node, strings

_SYMMETRIC = ("=", "<>")
_COMPARISONS = (*_SYMMETRIC, "<", "<=", ">", ">=")
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
# On constants these take time in proportion to the text; a power or a pattern match need not.
_CHEAP = (*_COMPARISONS, "+", "-", "*", "/", "%", "||")


def operator_expression(node: Node, scope: Scope) -> Term:
    kind, names = node["kind"].removeprefix("AEXPR_"), strings(node["name"])
    if "lexpr" not in node:
        return operation(names, [scope.term(node["rexpr"])], scope)
    left = scope.term(node["lexpr"])
    if kind == "IN":
        return _in_list(names, left, scope.terms(node["rexpr"]["List"]["items"]), scope)
    if "BETWEEN" in kind:
        low, high = scope.terms(node["rexpr"]["List"]["items"])
        return _between(kind, left, low, high, scope)
    right = scope.term(node["rexpr"])
    if kind in ("OP_ANY", "OP_ALL"):
        return _quantified(names, kind.removeprefix("OP_"), left, right, scope)
    if kind in ("DISTINCT", "NOT_DISTINCT"):
        return _distinct(left, right, scope, negated=kind != "DISTINCT")
    if kind == "NULLIF":
        routine, args = _applied(names, [left, right], scope)
        built = construct("NULLIF({}, {})", args, args[0].type, _role(routine))
        return built._replace(modifier=args[0].modifier)
    return compare(names, left, right, scope)


def operation(names: Sequence[str], operands: Sequence[Term], scope: Scope) -> Term:
    is_comparison = names[-1] in _COMPARISONS and len(operands) == 2
    if is_comparison:
        left, right = operands
        operands = [_widened(left, right, scope), _widened(right, left, scope)]
    routine, args = _applied(names, operands, scope)
    is_constant_first = [arg.role == "literal" for arg in args] == [True, False]
    if routine.built_in and names[-1] in _MIRRORED and is_constant_first:
        return operation([CATALOG, _MIRRORED[names[-1]]], args[::-1], scope)
    if routine.built_in and is_comparison:
        args = [by_value(arg) for arg in args]
    if [arg.type.name.name for arg in args] == ["citext", "text"] and args[1].role == "literal":
        args = [args[0], args[1]._replace(type=args[0].type)]  # its overloads are the same
    head = "{} " * (len(args) - 1) + _spelled(routine) + " {}"
    built = construct(head, args, routine.result, _role(routine))
    return built._replace(unordered=routine.built_in and names[-1] in _SYMMETRIC)


def compare(names: Sequence[str], left: Term, right: Term, scope: Scope) -> Term:
    """Apply a binary operator; between two row constructors it works field by field."""
    if not (is_row(left) and is_row(right)):
        return operation(names, [left, right], scope)
    pairs = [operation(names, pair, scope) for pair in _paired(left, right)]
    if names[-1] in _SYMMETRIC or len(pairs) == 1:
        return junction("OR" if names[-1] == "<>" else "AND", pairs, scope)
    return Term("row comparison", tuple(pairs), scope.types.boolean)


def junction(word: str, terms: Iterable[Term], scope: Scope) -> Term:
    """Join conditions with AND or OR, without nesting one in its like."""
    flat: list[Term] = []
    for term in terms:
        nested = term.role == "cheap" and term.head.startswith(f"{{}} {word} ")
        flat += term.args if nested else (term,)
    if len(flat) == 1:
        return flat[0]
    head = slots(len(flat), f" {word} ")
    return Term(head, tuple(flat), scope.types.boolean, "cheap", unordered=True)


def negation(term: Term) -> Term:
    return Term("NOT {}", (term,), term.type, "cheap")


def null_test(term: Term, scope: Scope, *, is_null: bool) -> Term:
    term = typed(term, scope)
    head = "{} IS NULL" if is_null else "{} IS NOT NULL"
    return Term(head, (term,), scope.types.boolean, "cheap" if term.type.harmless else "pure")


def is_row(term: Term) -> bool:
    return term.head == ROW and term.role == "opaque"


def _resolve(
    names: Sequence[str], operands: Sequence[Type], scope: Scope
) -> tuple[Routine, tuple[Type, ...]]:
    call = Call(tuple(names), scope.context.path, tuple(operands))
    match = scope.context.resolver.resolve(call, operator=True)
    return match.routine, match.parameters


def _applied(
    names: Sequence[str], operands: Sequence[Term], scope: Scope
) -> tuple[Routine, list[Term]]:
    routine, parameters = _resolve(names, [operand.type for operand in operands], scope)
    return routine, [cast(*pair, scope) for pair in zip(operands, parameters, strict=True)]


def _spelled(routine: Routine) -> str:
    return f"OPERATOR({quote(routine.name.schema)}.{routine.name.name})"


def _role(routine: Routine) -> Role:
    if not routine.pure:
        return "opaque"
    return "cheap" if routine.name.name in _CHEAP else "pure"


def _widened(operand: Term, other: Term, scope: Scope) -> Term:
    """A comparison does not depend on the width of its sides, which ALTER TYPE leaves unequal."""
    types, wider = scope.types, other.type.base
    if operand.type.base in types.integers and wider in (*types.integers, types.unknown):
        return cast(operand, types["int8"], scope)
    if operand.role == "literal" and is_wider_time(operand.type, wider):
        return cast(operand, wider, scope)
    return operand


def _paired(left: Term, right: Term) -> list[tuple[Term, Term]]:
    if len(left.args) != len(right.args):
        raise UnresolvedError("a comparison of rows of unequal length")
    return list(zip(left.args, right.args, strict=True))


def _quantified(names: Sequence[str], word: str, left: Term, right: Term, scope: Scope) -> Term:
    types = scope.types
    element = right.type if right.type is types.unknown else right.type.base.element
    if not element:
        raise UnresolvedError(f"{word} over {right.type}")
    routine, (left_type, member) = _resolve(names, [left.type, element], scope)
    values = cast(right, types.array_of(member), scope)
    if names[-1] in _COMPARISONS and {left_type, member} <= set(types.integers):
        left_type, values = types["int8"], cast(values, types["_int8"], scope)
    if is_array(values):
        values = values._replace(unordered=True)
    head = f"{{}} {_spelled(routine)} {word} ({{}})"
    return construct(head, [cast(left, left_type, scope), values], types.boolean, _role(routine))


def _in_list(names: Sequence[str], left: Term, items: list[Term], scope: Scope) -> Term:
    """Several items that name no column become one array; the rest are compared one by one."""
    negated, types = names[-1] == "<>", scope.types
    constants = [item for item in items if not _names_column(item, scope)]
    common = types.shared([left.type, *(item.type for item in constants)])
    tests = []
    if len(constants) > 1 and common and common.array and common is not types.record:
        values = array(constants, common.array, scope)
        tests.append(_quantified(names, "ALL" if negated else "ANY", left, values, scope))
        items = [item for item in items if _names_column(item, scope)]
    tests += [compare(names, left, item, scope) for item in items]
    return junction("AND" if negated else "OR", tests, scope)


def _names_column(term: Term, scope: Scope) -> bool:
    if term.role == "column":
        origin = term.head.partition(".")[0]
        level = int(origin) if origin.isdigit() else 0
        return level == scope.level or (level == 0 and scope.is_rule_action)
    return any(_names_column(arg, scope) for arg in term.args)


def _between(kind: str, value: Term, low: Term, high: Term, scope: Scope) -> Term:
    inner, outer, lower, upper = (
        ("OR", "AND", "<", ">") if kind.startswith("NOT") else ("AND", "OR", ">=", "<=")
    )
    orders = [(low, high), (high, low)] if kind.endswith("SYM") else [(low, high)]
    tests = (
        junction(
            inner,
            [compare([lower], value, first, scope), compare([upper], value, second, scope)],
            scope,
        )
        for first, second in orders
    )
    return junction(outer, tests, scope)


def _distinct(left: Term, right: Term, scope: Scope, *, negated: bool) -> Term:
    for value, other in ((left, right), (right, left)):
        if other.role == "null" and other.type is scope.types.unknown:
            return null_test(value, scope, is_null=negated)
    pairs = _paired(left, right) if is_row(left) and is_row(right) else [(left, right)]
    tests = (
        operation(["="], pair, scope)._replace(head="{} IS DISTINCT FROM {}") for pair in pairs
    )
    differs = junction("OR", tests, scope)
    return negation(differs) if negated else differs
