"""Working out what anyelement, anycompatible and their kin stand for in one call."""

from collections.abc import Sequence

from smrt_diag_postgres.settle.analysis.terms import Type
from smrt_diag_postgres.settle.analysis.types import Types

_FAMILIES = ("anycompatible", "any")
_SHAPES = ("", "element", "nonarray", "enum", "array", "range", "multirange")
_POLYMORPHIC = {
    family + shape: (family, shape)
    for family in _FAMILIES
    for shape in _SHAPES
    if family + shape != "any"
}


def is_polymorphic(found: Type) -> bool:
    return found.built_in and found.name.name in _POLYMORPHIC


def bind(
    types: Types, parameters: Sequence[Type], arguments: Sequence[Type]
) -> dict[Type, Type] | None:
    """Return the concrete type for each polymorphic one, or None if the arguments disagree."""
    uses = [
        (*_POLYMORPHIC[parameter.name.name], argument)
        for parameter, argument in zip(parameters, arguments, strict=True)
        if is_polymorphic(parameter)
    ]
    bound: dict[Type, Type] = {}
    for family in {family for family, _, _ in uses}:
        shapes = _bind_family(types, family, [use[1:] for use in uses if use[0] == family])
        if shapes is None:
            return None
        for shape, concrete in shapes.items():
            if (
                concrete
                and family + shape in _POLYMORPHIC
                and (found := types.find([family + shape]))
            ):
                bound[found] = concrete
    return bound


def _bind_family(
    types: Types, family: str, uses: list[tuple[str, Type]]
) -> dict[str, Type | None] | None:
    known = [(shape, argument) for shape, argument in uses if argument is not types.unknown]
    members = [member for shape, argument in known if (member := _member(shape, argument))]
    shapes = {shape for shape, _ in uses}
    if len(members) < len(known):
        return None
    if family == "anycompatible":
        element = types.shared(members or [types.unknown])
    elif not members:
        return None if "enum" in shapes else {}
    else:
        element = members[0] if len(set(members)) == 1 else None
    if (
        not element
        or ("enum" in shapes and element.kind != "e")
        or ("nonarray" in shapes and element.base.element)
    ):
        return None
    given = {shape: argument.base for shape, argument in known}
    multirange = given.get("multirange")
    range_type = given.get("range") or (multirange.subtype if multirange else None)
    return {
        **dict.fromkeys(("", "element", "nonarray", "enum"), element),
        "array": (given.get("array") if family == "any" else None) or element.array,
        "range": range_type,
        "multirange": range_type.multirange if range_type else None,
    }


def _member(shape: str, argument: Type) -> Type | None:
    """Return the element type that an argument of this shape implies."""
    base = argument.base
    if shape == "array":
        return base.element
    if shape == "range":
        return base.subtype if base.kind == "r" else None
    if shape == "multirange":
        return base.subtype.subtype if base.kind == "m" and base.subtype else None
    return argument
