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
from smrt_diag_postgres.settle.analysis.scope import QueryScope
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


def operator_expression(node: Node, scope: QueryScope) -> Term:
    """Read an A_Expr. The parser has already given LIKE and its kin their operators' names."""
    kind = node["kind"].removeprefix("AEXPR_")
    names = strings(node["name"])
    if "lexpr" not in node:  # a prefix operator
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
        routine, args = _resolve_and_convert(names, [left, right], scope)
        built = construct("NULLIF({}, {})", args, args[0].type, _role(routine))
        return built._replace(modifier=args[0].modifier)
    return compare(names, left, right, scope)


def operation(names: Sequence[str], operands: Sequence[Term], scope: QueryScope) -> Term:
    """Apply the operator of this name to one or two operands.

    Built-in comparisons that mean the same get one form: `1 < a` is `a > 1`, and `a = b` is
    `b = a`.
    """
    symbol = names[-1]
    is_binary = len(operands) == 2
    is_comparison = is_binary and symbol in _COMPARISONS
    if is_comparison:
        left, right = operands
        operands = [_widened(left, right, scope), _widened(right, left, scope)]
    routine, args = _resolve_and_convert(names, operands, scope)
    if routine.built_in and is_comparison:
        left, right = args
        if symbol in _MIRRORED and left.role == "literal" and right.role != "literal":
            return operation([CATALOG, _MIRRORED[symbol]], [right, left], scope)
        args = [by_value(left), by_value(right)]
    if is_binary and _is_citext_with_text_literal(*args):
        # citext's overloads for citext and for text do the same.
        args[1] = args[1]._replace(type=args[0].type)
    operator = _operator_sql(routine)
    head = f"{{}} {operator} {{}}" if is_binary else f"{operator} {{}}"
    built = construct(head, args, routine.result, _role(routine))
    return built._replace(unordered=routine.built_in and symbol in _SYMMETRIC)


def _is_citext_with_text_literal(left: Term, right: Term) -> bool:
    type_names = (left.type.name.name, right.type.name.name)
    return type_names == ("citext", "text") and right.role == "literal"


def compare(names: Sequence[str], left: Term, right: Term, scope: QueryScope) -> Term:
    """Apply a binary operator; between two row constructors it works field by field."""
    if not (is_row(left) and is_row(right)):
        return operation(names, [left, right], scope)
    tests = [operation(names, pair, scope) for pair in _paired(left, right)]
    # The server stores (a, b) = (c, d) as a = c AND b = d, and <> with OR.
    if names[-1] in _SYMMETRIC or len(tests) == 1:
        return junction("OR" if names[-1] == "<>" else "AND", tests, scope)
    return Term("row comparison", tuple(tests), scope.types.boolean)


def junction(word: str, terms: Iterable[Term], scope: QueryScope) -> Term:
    """Join conditions with `word`, AND or OR. `(a AND b) AND c` becomes `a AND b AND c`."""
    flat: list[Term] = []
    for term in terms:
        is_same_junction = term.role == "cheap" and term.head.startswith(f"{{}} {word} ")
        if is_same_junction:
            flat.extend(term.args)
        else:
            flat.append(term)
    if len(flat) == 1:
        return flat[0]
    head = slots(len(flat), f" {word} ")
    return Term(head, tuple(flat), scope.types.boolean, "cheap", unordered=True)


def negation(term: Term) -> Term:
    return Term("NOT {}", (term,), term.type, "cheap")


def null_test(term: Term, scope: QueryScope, *, is_null: bool) -> Term:
    """Return `term IS NULL` or `term IS NOT NULL`."""
    term = typed(term, scope)
    head = "{} IS NULL" if is_null else "{} IS NOT NULL"
    return Term(head, (term,), scope.types.boolean, "cheap" if term.type.harmless else "pure")


def is_row(term: Term) -> bool:
    """Is this a row constructor, such as `(a, b)`?"""
    return term.head == ROW and term.role == "opaque"


def _resolve(
    names: Sequence[str], operands: Sequence[Type], scope: QueryScope
) -> tuple[Routine, tuple[Type, ...]]:
    """Return the operator for operands of these types, and the types that it takes."""
    call = Call(tuple(names), scope.context.path, tuple(operands))
    match = scope.context.resolver.resolve(call, operator=True)
    return match.routine, match.parameters


def _resolve_and_convert(
    names: Sequence[str], operands: Sequence[Term], scope: QueryScope
) -> tuple[Routine, list[Term]]:
    """Return the operator for these operands, and the operands converted for it."""
    routine, parameters = _resolve(names, [operand.type for operand in operands], scope)
    converted = [
        cast(operand, parameter, scope)
        for operand, parameter in zip(operands, parameters, strict=True)
    ]
    return routine, converted


def _operator_sql(routine: Routine) -> str:
    return f"OPERATOR({quote(routine.name.schema)}.{routine.name.name})"


def _role(routine: Routine) -> Role:
    if not routine.pure:
        return "opaque"
    return "cheap" if routine.name.name in _CHEAP else "pure"


def _widened(operand: Term, other: Term, scope: QueryScope) -> Term:
    """Return one side of a comparison as a bigint, or as the other side's wider type of time.

    The result does not depend on the width of the sides, which ALTER TYPE leaves unequal.
    """
    types = scope.types
    other_type = other.type.base
    other_fits_integer = other_type in types.integers or other_type is types.unknown
    if operand.type.base in types.integers and other_fits_integer:
        return cast(operand, types["int8"], scope)
    if operand.role == "literal" and is_wider_time(operand.type, other_type):
        return cast(operand, other_type, scope)
    return operand


def _paired(left: Term, right: Term) -> list[tuple[Term, Term]]:
    """Return the fields of two row constructors side by side."""
    if len(left.args) != len(right.args):
        raise UnresolvedError("a comparison of rows of unequal length")
    return list(zip(left.args, right.args, strict=True))


def _quantified(
    names: Sequence[str], word: str, left: Term, right: Term, scope: QueryScope
) -> Term:
    """Return `left operator ANY (right)`, or the same with ALL: `word` says which."""
    types = scope.types
    element = right.type if right.type is types.unknown else right.type.base.element
    if not element:
        raise UnresolvedError(f"{word} over {right.type}")
    routine, (left_type, right_type) = _resolve(names, [left.type, element], scope)
    values = cast(right, types.array_of(right_type), scope)
    compares_integers = left_type in types.integers and right_type in types.integers
    if names[-1] in _COMPARISONS and compares_integers:  # for the same reason as in `_widened`
        left_type = types["int8"]
        values = cast(values, types["_int8"], scope)
    if is_array(values):
        values = values._replace(unordered=True)
    head = f"{{}} {_operator_sql(routine)} {word} ({{}})"
    return construct(head, [cast(left, left_type, scope), values], types.boolean, _role(routine))


def _in_list(names: Sequence[str], left: Term, items: list[Term], scope: QueryScope) -> Term:
    """Return IN or NOT IN as the server's transformAExprIn stores it.

    Two or more items without a column become one array, if they share a type with the left side.
    All other items are compared one by one.
    """
    types = scope.types
    negated = names[-1] == "<>"
    constants = [item for item in items if not _holds_column(item, scope)]
    common = types.shared([left.type, *(item.type for item in constants)])
    tests = []
    if len(constants) > 1 and common and common.array and common is not types.record:
        values = array(constants, common.array, scope)
        tests.append(_quantified(names, "ALL" if negated else "ANY", left, values, scope))
        items = [item for item in items if _holds_column(item, scope)]
    tests += [compare(names, left, item, scope) for item in items]
    return junction("AND" if negated else "OR", tests, scope)


def _holds_column(term: Term, scope: QueryScope) -> bool:
    """Say whether a term uses a column of this query level. An outer one counts as a constant."""
    if term.role != "column":
        return any(_holds_column(arg, scope) for arg in term.args)
    first_part = term.head.partition(".")[0]  # the scope's `new_source` makes these heads
    level = int(first_part) if first_part.isdigit() else 0
    return level == scope.level or (level == 0 and scope.is_rule_action)


def _between(kind: str, value: Term, low: Term, high: Term, scope: QueryScope) -> Term:
    """Return BETWEEN as the comparisons that the server stores. SYMMETRIC tries both orders."""
    negated = kind.startswith("NOT")
    tests = [_within(value, low, high, scope, negated=negated)]
    if kind.endswith("SYM"):
        tests.append(_within(value, high, low, scope, negated=negated))
    return junction("AND" if negated else "OR", tests, scope)


def _within(value: Term, low: Term, high: Term, scope: QueryScope, *, negated: bool) -> Term:
    if negated:
        outside = [compare(["<"], value, low, scope), compare([">"], value, high, scope)]
        return junction("OR", outside, scope)
    inside = [compare([">="], value, low, scope), compare(["<="], value, high, scope)]
    return junction("AND", inside, scope)


def _distinct(left: Term, right: Term, scope: QueryScope, *, negated: bool) -> Term:
    """Return IS [NOT] DISTINCT FROM. Against a bare NULL, the server stores a null test."""
    for value, other in ((left, right), (right, left)):
        if other.role == "null" and other.type is scope.types.unknown:
            return null_test(value, scope, is_null=negated)
    pairs = _paired(left, right) if is_row(left) and is_row(right) else [(left, right)]
    # The operands are converted as they would be for "=".
    tests = [
        operation(["="], pair, scope)._replace(head="{} IS DISTINCT FROM {}") for pair in pairs
    ]
    differs = junction("OR", tests, scope)
    return negation(differs) if negated else differs
