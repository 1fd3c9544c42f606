"""Working out what anyelement, anycompatible and their kin stand for in one call.

Each such type has a family and a shape: `anycompatiblearray` has the family "anycompatible" and
the shape "array". All parameters of one family share an element type. In the family "any" the
arguments must have exactly that type, and in "anycompatible" they must convert to it.
"""

from collections.abc import Sequence

from smrt_diag_postgres.settle.analysis.terms import Type, TypeKind
from smrt_diag_postgres.settle.analysis.types import Types

_FAMILIES = ("anycompatible", "any")
_ELEMENT_SHAPES = ("", "element", "nonarray", "enum")  # these stand for the element type itself
_SHAPES = (*_ELEMENT_SHAPES, "array", "range", "multirange")
_POLYMORPHIC = {
    family + shape: (family, shape)
    for family in _FAMILIES
    for shape in _SHAPES
    if family + shape != "any"  # it takes anything, and binds nothing
}

_Use = tuple[str, Type]  # a parameter's shape, and the type of the argument for it


def is_polymorphic(parameter: Type) -> bool:
    return parameter.built_in and parameter.name.name in _POLYMORPHIC


def bind(
    types: Types, parameters: Sequence[Type], arguments: Sequence[Type]
) -> dict[Type, Type] | None:
    """Return the concrete type for each polymorphic one, or None if the arguments disagree."""
    uses_by_family: dict[str, list[_Use]] = {}
    for parameter, argument in zip(parameters, arguments, strict=True):
        if is_polymorphic(parameter):
            family, shape = _POLYMORPHIC[parameter.name.name]
            uses_by_family.setdefault(family, []).append((shape, argument))

    bound: dict[Type, Type] = {}
    for family, uses in uses_by_family.items():
        by_shape = _bind_family(types, family, uses)
        if by_shape is None:
            return None
        for shape, concrete in by_shape.items():
            name = family + shape
            if concrete and name in _POLYMORPHIC and (polymorphic := types.find([name])):
                bound[polymorphic] = concrete
    return bound


def _bind_family(types: Types, family: str, uses: list[_Use]) -> dict[str, Type | None] | None:
    """Return the concrete type for each shape of a family, or None if the arguments disagree."""
    shapes = {shape for shape, _ in uses}
    typed_uses = [(shape, argument) for shape, argument in uses if argument is not types.unknown]
    implied = []
    for shape, argument in typed_uses:
        element = _implied_element(shape, argument)
        if not element:
            return None
        implied.append(element)

    if family == "anycompatible":
        element = types.shared(implied or [types.unknown])
    elif not implied:
        # Untyped literals bind nothing, and the server does not take one for an enum.
        return None if "enum" in shapes else {}
    else:
        element = implied[0] if len(set(implied)) == 1 else None
    if not element or not _suits_shapes(element, shapes):
        return None
    given = {shape: argument.base for shape, argument in typed_uses}
    return _types_by_shape(family, element, given)


def _implied_element(shape: str, argument: Type) -> Type | None:
    """Return the element type that an argument implies, or None if it has another shape."""
    base = argument.base
    if shape == "array":
        return base.element
    if shape == "range":
        return base.subtype if base.kind == TypeKind.RANGE else None
    if shape == "multirange":
        return base.subtype.subtype if base.kind == TypeKind.MULTIRANGE and base.subtype else None
    return argument


def _suits_shapes(element: Type, shapes: set[str]) -> bool:
    if "enum" in shapes and element.kind != TypeKind.ENUM:
        return False
    return not ("nonarray" in shapes and element.base.element)


def _types_by_shape(family: str, element: Type, given: dict[str, Type]) -> dict[str, Type | None]:
    """Return what each shape stands for, from the element type and the arguments by shape."""
    by_shape: dict[str, Type | None] = dict.fromkeys(_ELEMENT_SHAPES, element)
    if family == "any" and "array" in given:
        by_shape["array"] = given["array"]
    else:
        by_shape["array"] = element.array
    # An element type can have several range types, so only an argument can tell which.
    range_type = given.get("range")
    if not range_type and "multirange" in given:
        range_type = given["multirange"].subtype
    by_shape["range"] = range_type
    by_shape["multirange"] = range_type.multirange if range_type else None
    return by_shape
