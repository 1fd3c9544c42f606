"""Reading any expression."""

from collections.abc import Callable, Sequence

from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.settle.analysis import calls, casts, documents, operators, references
from smrt_diag_postgres.settle.analysis.casts import cast, condition, typed, unify
from smrt_diag_postgres.settle.analysis.overloads import Resolver
from smrt_diag_postgres.settle.analysis.scope import Query, QueryScope, TextContext
from smrt_diag_postgres.settle.analysis.sources import subquery
from smrt_diag_postgres.settle.analysis.statements import read_statement
from smrt_diag_postgres.settle.analysis.terms import (
    Term,
    Type,
    UnresolvedError,
    UnsupportedError,
    construct,
    slots,
)
from smrt_diag_postgres.syntax.names import CATALOG, dotted
from smrt_diag_postgres.syntax.parser import Node, strings, unwrap


def outermost_scope(
    resolver: Resolver, path: Sequence[str], own: PostgresSchema, live: PostgresSchema
) -> QueryScope:
    """Return a scope without sources, in which one text can be read.

    `path` lists the schemas to search for functions and operators. `own` is the schema that the
    text comes from: `live` itself, or the declared one.
    """
    context = TextContext(
        types=resolver.types,
        resolver=resolver,
        path=tuple(dict.fromkeys((CATALOG, *path))),
        own=own,
        live=live,
        read_expression=_read_expression,
        read_statement=read_statement,
    )
    return QueryScope(context)


def _read_expression(node: Node, scope: QueryScope) -> Term:
    kind, fields = unwrap(node)
    if kind in _READERS:
        return _READERS[kind](fields, scope)
    if result := documents.RESULT_TYPES.get(fields.get("op", kind)):
        return documents.document(kind, fields, result, scope)
    raise UnsupportedError(kind)


def _collate(node: Node, scope: QueryScope) -> Term:
    return casts.collate(scope.term(node["arg"]), dotted(strings(node["collname"])))


def _cast(node: Node, scope: QueryScope) -> Term:
    target, modifier = scope.types.named(node["typeName"])
    if "A_ArrayExpr" in node["arg"] and target.base.element:
        # The server hands the type down to the elements, which is why ARRAY[]::int[] works.
        value = _array(node["arg"]["A_ArrayExpr"], scope, target.base)
    else:
        value = scope.term(node["arg"])
    if value.role == "literal" and value.type is target and value.modifier and not modifier:
        value = casts.by_value(value)  # the cast takes an interval's fields off its type
    return cast(value, target, scope, modifier)


def _array(node: Node, scope: QueryScope, result: Type | None = None) -> Term:
    """Read ARRAY[...]. Its type is `result` if a cast gives one, and else follows its elements."""
    elements = []
    for element in node.get("elements", ()):
        if "A_ArrayExpr" in element:
            elements.append(_array(element["A_ArrayExpr"], scope, result))
        else:
            elements.append(scope.term(element))
    if not result:
        if not elements:
            raise UnresolvedError("the type of an empty array")
        element_type = scope.types.common([element.type for element in elements])
        result = scope.types.array_of(element_type)
    return casts.array(elements, result, scope)


def _row(node: Node, scope: QueryScope) -> Term:
    fields = references.expanded(node.get("args", []), scope)
    return Term(casts.ROW, tuple(fields), scope.types.record)


def _and_or_not(node: Node, scope: QueryScope) -> Term:
    operands = [condition(operand, scope) for operand in node["args"]]
    word = node["boolop"].removesuffix("_EXPR")
    if word == "NOT":
        return operators.negation(operands[0])
    return operators.junction(word, operands, scope)


def _null_test(node: Node, scope: QueryScope) -> Term:
    tested = scope.term(node["arg"])
    return operators.null_test(tested, scope, is_null=node["nulltesttype"] == "IS_NULL")


def _truth_test(node: Node, scope: QueryScope) -> Term:
    """Read IS TRUE, IS NOT UNKNOWN and their like."""
    head = "{} " + node["booltesttype"].replace("_", " ")
    return construct(head, [condition(node["arg"], scope)], scope.types.boolean)


def _case(node: Node, scope: QueryScope) -> Term:
    arms = [arm["CaseWhen"] for arm in node["args"]]
    if "arg" in node:  # CASE a WHEN b is CASE WHEN a = b
        subject = typed(scope.term(node["arg"]), scope)
        tests = [
            operators.operation(["="], [subject, scope.term(arm["expr"])], scope) for arm in arms
        ]
    else:
        tests = [condition(arm["expr"], scope) for arm in arms]
    # Without an ELSE the result is NULL. The ELSE has the first say in the choice of a type.
    default = node.get("defresult", {"A_Const": {"isnull": True}})
    branches = scope.terms([default, *(arm["result"] for arm in arms)])
    otherwise, *results = unify(branches, scope)
    args = []
    for test, result in zip(tests, results, strict=True):
        args += [test, result]
    head = "CASE " + "WHEN {} THEN {} " * len(arms) + "ELSE {} END"
    built = construct(head, [*args, otherwise], otherwise.type)
    return built._replace(modifier=casts.shared_modifier([otherwise, *results]))


def _coalesce_or_extreme(node: Node, scope: QueryScope) -> Term:
    """Read COALESCE, GREATEST or LEAST."""
    args = unify(scope.terms(node["args"]), scope)
    word = node.get("op", "COALESCE").removeprefix("IS_")
    built = construct(f"{word}({slots(len(args))})", args, args[0].type)
    return built._replace(modifier=casts.shared_modifier(args))


def _grouping(node: Node, scope: QueryScope) -> Term:
    return Term("GROUPING", tuple(scope.terms(node["args"])), scope.types["int4"])


def _sublink(node: Node, scope: QueryScope) -> Term:
    """Read a subquery in an expression: EXISTS, ARRAY, a value, or a comparison with ANY or ALL."""
    types = scope.types
    kind = node["subLinkType"].removesuffix("_SUBLINK")
    query = subquery(node["subselect"], scope)
    if kind == "EXISTS":
        return Term(kind, (query.term,), types.boolean)
    if not query.fields:
        raise UnresolvedError("a subquery without columns")
    if kind == "ARRAY":
        return Term("array of", (query.term,), types.array_of(query.fields[0].term.type))
    if kind == "EXPR":
        return _subquery_value(query, scope)

    # The comparison is read once, with stand-ins for the columns of the subquery's rows.
    stand_ins = [
        Term("result", (), column.type, modifier=column.modifier) for _, column in query.fields
    ]
    left = scope.term(node["testexpr"])
    right = Term(casts.ROW, tuple(stand_ins)) if operators.is_row(left) else stand_ins[0]
    operator = strings(node.get("operName")) or ["="]  # IN names none
    test = operators.compare(operator, left, right, scope)
    return Term(kind, (test, query.term), types.boolean)


def _subquery_value(query: Query, scope: QueryScope) -> Term:
    """Return a subquery's one column, or a row of its several, to be compared with another row."""
    columns = [field.term for field in query.fields]
    if len(columns) == 1:
        return Term("EXPR", (query.term,), columns[0].type, modifier=columns[0].modifier)
    fields = tuple(
        Term(f"field {position}", (query.term,), column.type, modifier=column.modifier)
        for position, column in enumerate(columns)
    )
    return Term(casts.ROW, fields, scope.types.record)


# By the kind of node. Each takes the node's fields.
_READERS: dict[str, Callable[[Node, QueryScope], Term]] = {
    "A_ArrayExpr": _array,
    "A_Const": casts.constant,
    "A_Expr": operators.operator_expression,
    "A_Indirection": references.indirection,
    "BoolExpr": _and_or_not,
    "BooleanTest": _truth_test,
    "CaseExpr": _case,
    "CoalesceExpr": _coalesce_or_extreme,
    "CollateClause": _collate,
    "ColumnRef": references.column_reference,
    "FuncCall": calls.function_call,
    "GroupingFunc": _grouping,
    "MinMaxExpr": _coalesce_or_extreme,
    "NullTest": _null_test,
    "ParamRef": references.parameter,
    "RowExpr": _row,
    "SQLValueFunction": calls.keyword_function,
    "SubLink": _sublink,
    "TypeCast": _cast,
}
