"""Columns, parameters, fields, subscripts and stars."""

from smrt_diag_postgres.settle.analysis.calls import function_call
from smrt_diag_postgres.settle.analysis.casts import cast
from smrt_diag_postgres.settle.analysis.operators import is_row
from smrt_diag_postgres.settle.analysis.scope import Field, Scope, Source
from smrt_diag_postgres.settle.analysis.terms import (
    NOTHING,
    Role,
    Term,
    UnresolvedError,
    UnsupportedError,
)
from smrt_diag_postgres.syntax.parser import Node, string_nodes, strings


def column_reference(node: Node, scope: Scope) -> Term:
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
    return _selected({"ColumnRef": {"fields": parts[:-1]}}, names[-1], scope)


def parameter(node: Node, scope: Scope) -> Term:
    """Read `$1`. A routine's parameters are the outermost source."""
    *_, outermost = scope.outwards()
    parameters = outermost.sources[0].fields if outermost.sources else ()
    number: int = node.get("number", 0)
    if not 0 < number <= len(parameters):
        raise UnresolvedError("a parameter")
    return parameters[number - 1].term


def indirection(node: Node, scope: Scope) -> Term:
    steps = node["indirection"]
    if "String" in steps[-1]:
        return _selected(_before(node, 1), strings(steps[-1:])[0], scope)
    if "A_Star" in steps[-1]:
        return scope.term(_before(node, 1))
    subscripts: list[Node] = []
    while len(subscripts) < len(steps) and "A_Indices" in steps[-1 - len(subscripts)]:
        subscripts.insert(0, steps[-1 - len(subscripts)]["A_Indices"])
    return _subscripted(scope.term(_before(node, len(subscripts))), subscripts, scope)


def starred(node: Node, scope: Scope) -> list[Field] | None:
    """Return what `*`, `t.*` or `(value).*` stands for, or None for any other expression."""
    if "A_Indirection" in node and "A_Star" in node["A_Indirection"]["indirection"][-1]:
        return _fields(_before(node["A_Indirection"], 1), scope)
    if "ColumnRef" not in node or "A_Star" not in node["ColumnRef"]["fields"][-1]:
        return None
    if qualifier := strings(node["ColumnRef"]["fields"][:-1]):
        return list(_source(qualifier, scope).fields)
    return [field for source in scope.sources if source.open for field in source.fields]


def expanded(nodes: list[Node], scope: Scope) -> list[Term]:
    """Read a list of expressions in which a star stands for several."""
    terms: list[Term] = []
    for node in nodes:
        fields = starred(node, scope)
        terms += [scope.term(node)] if fields is None else [field.term for field in fields]
    return terms


def _source(qualifier: list[str], scope: Scope) -> Source:
    source = scope.source(qualifier) if qualifier else None
    if not source:
        raise UnresolvedError(f"table {'.'.join(qualifier)}")
    return source


def _before(node: Node, steps: int) -> Node:
    rest = node["indirection"][:-steps]
    return {"A_Indirection": {**node, "indirection": rest}} if rest else dict(node["arg"])


def _selected(container: Node, name: str, scope: Scope) -> Term:
    for field in _fields(container, scope):
        if field.name == name:
            return field.term
    # `row.name` also calls a function of that name.
    return function_call({"funcname": string_nodes(name), "args": [container]}, scope)


def _fields(container: Node, scope: Scope) -> list[Field]:
    value = scope.term(container)
    for source in (source for outer in scope.outwards() for source in outer.sources):
        if source.row == value:
            return list(source.fields)
    if value.type.base.kind == "c":
        return [
            Field(name, Term(f".{name}", (value,), found, modifier=modifier))
            for name, (found, modifier) in scope.context.columns(value.type.base).items()
        ]
    if is_row(value):
        return [Field(f"f{i}", term) for i, term in enumerate(value.args, 1)]
    if value.type is scope.types.record:
        raise UnsupportedError("a field of a record that has no declared type")
    return []


def _subscripted(container: Term, subscripts: list[Node], scope: Scope) -> Term:
    types, base = scope.types, container.type.base
    is_slice = any(subscript.get("is_slice") for subscript in subscripts)
    one = Term("1", (), types["int4"], "literal")
    head, args = "{}", [cast(container, base, scope)]
    for subscript in subscripts:
        lower, upper = (
            scope.term(subscript[end]) if end in subscript else NOTHING for end in ("lidx", "uidx")
        )
        bounds = [lower if subscript.get("is_slice") else one, upper] if is_slice else [upper]
        head += f"[{':'.join('' if bound is NOTHING else '{}' for bound in bounds)}]"
        for bound in (bound for bound in bounds if bound is not NOTHING):
            by_number = base.item or bound.type.category == "N"
            args.append(cast(bound, types["int4"] if by_number else types.text, scope))
    # Of the types that take keys, jsonb yields itself and hstore yields text.
    result = base if is_slice else base.item or (base if base.built_in else types.text)
    role: Role = "pure" if base.harmless else "opaque"
    return Term(f"({{}}){head[2:]}", tuple(args), result, role, container.modifier)
