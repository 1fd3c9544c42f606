"""JavaScript's operators, for the operands on which they are unsurprising.

Where JavaScript would convert between types, as in `'1' == 1` or `'2' * 3`, the value is unknown.
"""

import operator
from contextlib import suppress

from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
    is_nullish,
    is_truthy,
    to_text,
)

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def unary(symbol: str, value: Value) -> Value:
    """Return the value of `symbol value`, or raise `UnknownValueError`."""
    if symbol == "!":
        return not is_truthy(value)
    if symbol == "void":
        return UNDEFINED
    if symbol == "typeof":
        return _type_of(value)
    if symbol in ("+", "-"):
        return _calculate(symbol, 0, value)
    raise _unknown(symbol)


def binary(symbol: str, left: Value, right: Lazy) -> Value:
    """Return the value of `left symbol right`. `right` is evaluated only if JavaScript would."""
    if symbol == "||":
        return left if is_truthy(left) else right()
    if symbol == "&&":
        return right() if is_truthy(left) else left
    if symbol == "??":
        return right() if is_nullish(left) else left
    if symbol in ("===", "=="):
        return _equal(left, right(), strict=symbol == "===")
    if symbol in ("!==", "!="):
        return not _equal(left, right(), strict=symbol == "!==")
    return _calculate(symbol, left, right())


def _calculate(symbol: str, left: Value, right: Value) -> Value:
    """Join two values of which one is a string, or compare or combine two numbers."""
    types = {_type_of(left), _type_of(right)}
    if symbol == "+" and "string" in types:
        return to_text(left) + to_text(right)
    if types == {"number"}:
        # JavaScript has only floating-point numbers, so no result can grow without bound.
        a, b = float(to_text(left)), float(to_text(right))
        if symbol in _ORDER:
            return bool(_ORDER[symbol](a, b))
        if symbol in _ARITHMETIC:
            # A result that is infinite, NaN or complex raises, and stays unknown.
            with suppress(ArithmeticError, TypeError, ValueError):
                result = float(_ARITHMETIC[symbol](a, b))
                whole = int(result)
                return whole if whole == result else result
    raise _unknown(symbol)


def _equal(left: Value, right: Value, *, strict: bool) -> bool:
    """Return `left === right` if `strict`, and otherwise `left == right`."""
    left_is_nullish = is_nullish(left)
    right_is_nullish = is_nullish(right)
    if left_is_nullish and right_is_nullish:
        return left is right or not strict  # `null == undefined`, but not `null === undefined`
    if left_is_nullish or right_is_nullish:
        return False
    same_type = _type_of(left) == _type_of(right)
    would_convert = not strict and not same_type
    if would_convert or isinstance(left, JsObject):
        raise UnknownValueError("a comparison would have to be run")
    return same_type and left == right


def _type_of(value: Value) -> str:
    """Return `typeof value`, except that a function counts as an object."""
    if value is UNDEFINED:
        return "undefined"
    if value is None:
        return "object"
    if isinstance(value, JsObject):
        value.require_known()
        return "object"
    if isinstance(value, bool):
        return "boolean"
    return "string" if isinstance(value, str) else "number"


def _unknown(symbol: str) -> UnknownValueError:
    return UnknownValueError(f"the operator {symbol} would have to be run")
