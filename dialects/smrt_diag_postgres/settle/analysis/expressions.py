"""Reading any expression."""

from collections.abc import Callable, Sequence

from smrt_diag_postgres.catalog.model import PostgresSchema
from smrt_diag_postgres.settle.analysis import calls, casts, documents, operators, references
from smrt_diag_postgres.settle.analysis.casts import cast, condition, typed, unify
from smrt_diag_postgres.settle.analysis.overloads import Resolver
from smrt_diag_postgres.settle.analysis.scope import Context, Scope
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
) -> Scope:
    """Return a scope without sources for a text of `own`, which is `live` or the other side."""
    visible = tuple(dict.fromkeys((CATALOG, *path)))
    return Scope(
        Context(resolver.types, resolver, visible, own, live, _read_expression, read_statement)
    )


def _read_expression(node: Node, scope: Scope) -> Term:
    kind, fields = unwrap(node)
    if kind in _READERS:
        return _READERS[kind](fields, scope)
    if result := documents.RESULT_TYPES.get(fields.get("op", kind)):
        return documents.document(kind, fields, result, scope)
    raise UnsupportedError(kind)


def _collate(node: Node, scope: Scope) -> Term:
    return casts.collate(scope.term(node["arg"]), dotted(strings(node["collname"])))


def _cast(node: Node, scope: Scope) -> Term:
    target, modifier = scope.types.named(node["typeName"])
    if "A_ArrayExpr" in node["arg"] and target.base.element:
        value = _array(node["arg"]["A_ArrayExpr"], scope, target.base)
    else:
        value = scope.term(node["arg"])
    if value.role == "literal" and value.type is target and value.modifier and not modifier:
        value = casts.by_value(value)  # the cast takes an interval's fields off its type
    return cast(value, target, scope, modifier)


def _array(node: Node, scope: Scope, result: Type | None = None) -> Term:
    elements = [
        _array(element["A_ArrayExpr"], scope, result)
        if "A_ArrayExpr" in element
        else scope.term(element)
        for element in node.get("elements", ())
    ]
    if not result and not elements:
        raise UnresolvedError("the type of an empty array")
    types = scope.types
    result = result or types.array_of(types.common([element.type for element in elements]))
    return casts.array(elements, result, scope)


def _row(node: Node, scope: Scope) -> Term:
    return Term(
        casts.ROW, tuple(references.expanded(node.get("args", []), scope)), scope.types.record
    )


def _logic(node: Node, scope: Scope) -> Term:
    operands = [condition(operand, scope) for operand in node["args"]]
    word = node["boolop"].removesuffix("_EXPR")
    if word == "NOT":
        return operators.negation(operands[0])
    return operators.junction(word, operands, scope)


def _null_test(node: Node, scope: Scope) -> Term:
    tested = scope.term(node["arg"])
    return operators.null_test(tested, scope, is_null=node["nulltesttype"] == "IS_NULL")


def _truth_test(node: Node, scope: Scope) -> Term:
    head = "{} " + node["booltesttype"].replace("_", " ")
    return construct(head, [condition(node["arg"], scope)], scope.types.boolean)


def _case(node: Node, scope: Scope) -> Term:
    arms = [arm["CaseWhen"] for arm in node["args"]]
    if "arg" in node:
        subject = typed(scope.term(node["arg"]), scope)
        tests = [
            operators.operation(["="], [subject, scope.term(arm["expr"])], scope) for arm in arms
        ]
    else:
        tests = [condition(arm["expr"], scope) for arm in arms]
    # ELSE has the first say in the choice of a type.
    written = [
        node.get("defresult", {"A_Const": {"isnull": True}}),
        *(arm["result"] for arm in arms),
    ]
    otherwise, *results = unify(scope.terms(written), scope)
    args = [term for arm in zip(tests, results, strict=True) for term in arm]
    head = f"CASE {'WHEN {} THEN {} ' * len(arms)}ELSE {{}} END"
    built = construct(head, [*args, otherwise], otherwise.type)
    return built._replace(modifier=casts.shared_modifier([otherwise, *results]))


def _choice(node: Node, scope: Scope) -> Term:
    """Read COALESCE, GREATEST or LEAST."""
    args = unify(scope.terms(node["args"]), scope)
    word = node.get("op", "COALESCE").removeprefix("IS_")
    built = construct(f"{word}({slots(len(args))})", args, args[0].type)
    return built._replace(modifier=casts.shared_modifier(args))


def _grouping(node: Node, scope: Scope) -> Term:
    return Term("GROUPING", tuple(scope.terms(node["args"])), scope.types["int4"])


def _sublink(node: Node, scope: Scope) -> Term:
    kind, types = node["subLinkType"].removesuffix("_SUBLINK"), scope.types
    query = subquery(node["subselect"], scope)
    results = [Term("result", (), t.type, modifier=t.modifier) for _, t in query.fields]
    if kind == "EXISTS":
        return Term(kind, (query.term,), types.boolean)
    if not results:
        raise UnresolvedError("a subquery without columns")
    if kind == "ARRAY":
        return Term("array of", (query.term,), types.array_of(results[0].type))
    if kind == "EXPR" and len(results) == 1:
        return results[0]._replace(head=kind, args=(query.term,))
    if kind == "EXPR":  # compared with a row
        fields = (
            result._replace(head=f"field {i}", args=(query.term,))
            for i, result in enumerate(results)
        )
        return Term(casts.ROW, tuple(fields), types.record)
    left = scope.term(node["testexpr"])
    right = Term(casts.ROW, tuple(results)) if operators.is_row(left) else results[0]
    test = operators.compare(strings(node.get("operName")) or ["="], left, right, scope)
    return Term(kind, (test, query.term), types.boolean)


_READERS: dict[str, Callable[[Node, Scope], Term]] = {
    "A_ArrayExpr": _array,
    "A_Const": casts.constant,
    "A_Expr": operators.operator_expression,
    "A_Indirection": references.indirection,
    "BoolExpr": _logic,
    "BooleanTest": _truth_test,
    "CaseExpr": _case,
    "CoalesceExpr": _choice,
    "CollateClause": _collate,
    "ColumnRef": references.column_reference,
    "FuncCall": calls.function_call,
    "GroupingFunc": _grouping,
    "MinMaxExpr": _choice,
    "NullTest": _null_test,
    "ParamRef": references.parameter,
    "RowExpr": _row,
    "SQLValueFunction": calls.keyword_function,
    "SubLink": _sublink,
    "TypeCast": _cast,
}
