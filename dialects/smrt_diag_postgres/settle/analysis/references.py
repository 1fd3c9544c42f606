"""Columns, parameters, fields, subscripts and stars."""

from smrt_diag_postgres.settle.analysis.calls import function_call
from smrt_diag_postgres.settle.analysis.casts import cast
from smrt_diag_postgres.settle.analysis.operators import is_row
from smrt_diag_postgres.settle.analysis.scope import Field, QueryScope, Source
from smrt_diag_postgres.settle.analysis.terms import (
    Role,
    Term,
    Type,
    TypeCategory,
    TypeKind,
    UnresolvedError,
    UnsupportedError,
)
from smrt_diag_postgres.syntax.parser import Node, string_nodes, strings


def column_reference(node: Node, scope: QueryScope) -> Term:
    """Read a dotted name as a column, or else as a whole row, or else as a field of a value."""
    parts = node["fields"]
    if "A_Star" in parts[-1]:
        return _source(strings(parts[:-1]), scope).row
    names = strings(parts)
    if column := scope.column(names):
        return column
    if source := scope.source(names):
        return source.row
    if len(names) == 1:
        raise UnresolvedError(f"column {names[0]}")
    return _field_of({"ColumnRef": {"fields": parts[:-1]}}, names[-1], scope)


def parameter(node: Node, scope: QueryScope) -> Term:
    """Read `$1`. A routine's parameters are the outermost source."""
    *_, outermost = scope.outwards()
    parameters = outermost.sources[0].fields if outermost.sources else ()
    number: int = node.get("number", 0)
    if not 0 < number <= len(parameters):
        raise UnresolvedError("a parameter")
    return parameters[number - 1].term


def indirection(node: Node, scope: QueryScope) -> Term:
    """Read the steps after a value, such as `[1]`, `.name` and `.*`, from the last one back."""
    steps = node["indirection"]
    if "String" in steps[-1]:
        return _field_of(_without_last_steps(node, 1), strings(steps[-1:])[0], scope)
    if "A_Star" in steps[-1]:
        return scope.term(_without_last_steps(node, 1))
    # Adjacent subscripts are one step: a[1][2] is an element of a two-dimensional array.
    subscripts: list[Node] = []
    for step in reversed(steps):
        if "A_Indices" not in step:
            break
        subscripts.insert(0, step["A_Indices"])
    container = scope.term(_without_last_steps(node, len(subscripts)))
    return _subscripted(container, subscripts, scope)


def starred(node: Node, scope: QueryScope) -> list[Field] | None:
    """Return what `*`, `t.*` or `(value).*` stands for, or None for any other expression."""
    if "A_Indirection" in node and "A_Star" in node["A_Indirection"]["indirection"][-1]:
        return _fields(_without_last_steps(node["A_Indirection"], 1), scope)
    if "ColumnRef" not in node or "A_Star" not in node["ColumnRef"]["fields"][-1]:
        return None
    if qualifier := strings(node["ColumnRef"]["fields"][:-1]):
        return list(_source(qualifier, scope).fields)
    return [field for source in scope.sources if source.open for field in source.fields]


def expanded(nodes: list[Node], scope: QueryScope) -> list[Term]:
    """Read a list of expressions in which a star stands for several."""
    terms: list[Term] = []
    for node in nodes:
        fields = starred(node, scope)
        if fields is None:
            terms.append(scope.term(node))
        else:
            terms.extend(field.term for field in fields)
    return terms


def _source(qualifier: list[str], scope: QueryScope) -> Source:
    source = scope.source(qualifier) if qualifier else None
    if not source:
        raise UnresolvedError(f"table {'.'.join(qualifier)}")
    return source


def _without_last_steps(node: Node, steps: int) -> Node:
    """Return the expression to which the last so many steps of an A_Indirection apply."""
    rest = node["indirection"][:-steps]
    return {"A_Indirection": {**node, "indirection": rest}} if rest else dict(node["arg"])


def _field_of(container: Node, name: str, scope: QueryScope) -> Term:
    """Read `container.name`."""
    for field in _fields(container, scope):
        if field.name == name:
            return field.term
    # `row.name` also calls a function of that name.
    return function_call({"funcname": string_nodes(name), "args": [container]}, scope)


def _fields(container: Node, scope: QueryScope) -> list[Field]:
    """Read an expression and return its fields, of which a scalar has none."""
    value = scope.term(container)
    for outer in scope.outwards():
        for source in outer.sources:
            if source.row == value:  # (t).a is t.a
                return list(source.fields)
    if value.type.base.kind == TypeKind.COMPOSITE:
        return [
            Field(name, Term(f".{name}", (value,), column.type, modifier=column.modifier))
            for name, column in scope.context.columns(value.type.base).items()
        ]
    if is_row(value):  # the server calls its fields f1, f2 and so on
        return [Field(f"f{i}", term) for i, term in enumerate(value.args, 1)]
    if value.type is scope.types.record:
        raise UnsupportedError("a field of a record that has no declared type")
    return []


def _subscripted(container: Term, subscripts: list[Node], scope: QueryScope) -> Term:
    """Return an element or a slice of an array, or a member of a jsonb or hstore value."""
    types = scope.types
    base = container.type.base
    is_slice = any(subscript.get("is_slice") for subscript in subscripts)
    head = "({})"
    args = [cast(container, base, scope)]
    for subscript in subscripts:
        bounds = _bounds(subscript, scope, in_slice=is_slice)
        head += "[" + ":".join("{}" if bound else "" for bound in bounds) + "]"
        for bound in filter(None, bounds):
            by_number = base.item or bound.type.category == TypeCategory.NUMBER
            args.append(cast(bound, types["int4"] if by_number else types.text, scope))
    result = base if is_slice else _item_type(base, scope)
    role: Role = "pure" if base.harmless else "opaque"
    return Term(head, tuple(args), result, role, container.modifier)


def _bounds(subscript: Node, scope: QueryScope, *, in_slice: bool) -> list[Term | None]:
    """Return a subscript's one index, or its two bounds with None for one that is left out."""
    lower = scope.term(subscript["lidx"]) if "lidx" in subscript else None
    upper = scope.term(subscript["uidx"]) if "uidx" in subscript else None
    if not in_slice:
        return [upper]
    if not subscript.get("is_slice"):  # if any subscript is a slice, [n] means [1:n]
        lower = Term("1", (), scope.types["int4"], "literal")
    return [lower, upper]


def _item_type(container: Type, scope: QueryScope) -> Type:
    if container.item:
        return container.item
    # Of the types that take keys, jsonb yields itself and hstore yields text.
    return container if container.built_in else scope.types.text
