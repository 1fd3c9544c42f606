"""JavaScript's operators, for the operands on which they are unsurprising."""

import operator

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
    if symbol == "!":
        return not is_truthy(value)
    if symbol == "void":
        return UNDEFINED
    if symbol == "typeof":
        return _type_of(value)
    if symbol in ("+", "-"):
        return binary(symbol, 0, lambda: value)
    raise UnknownValueError(f"the operator {symbol} would have to be run")


def binary(symbol: str, left: Value, right: Lazy) -> Value:
    if symbol == "||":
        return left if is_truthy(left) else right()
    if symbol == "&&":
        return right() if is_truthy(left) else left
    if symbol == "??":
        return right() if is_nullish(left) else left
    if symbol in ("===", "==", "!==", "!="):
        return _equal(left, right(), strict=len(symbol) == 3) == symbol.startswith("=")
    return _calculate(symbol, left, right())


def _calculate(symbol: str, left: Value, right: Value) -> Value:
    kinds = {_type_of(left), _type_of(right)}
    if symbol == "+" and "string" in kinds:
        return to_text(left) + to_text(right)
    if kinds == {"number"} and symbol in _ORDER:
        return bool(_ORDER[symbol](left, right))  # type: ignore[arg-type]
    if kinds == {"number"} and symbol in _ARITHMETIC:
        try:
            result = float(_ARITHMETIC[symbol](float(to_text(left)), float(to_text(right))))
            return int(result) if result == int(result) else result
        except (ArithmeticError, TypeError, ValueError):
            pass
    raise UnknownValueError(f"the operator {symbol} would have to be run")


def _equal(left: Value, right: Value, *, strict: bool) -> bool:
    nullish = is_nullish(left), is_nullish(right)
    if any(nullish):
        return left is right if strict else all(nullish)
    same_type = _type_of(left) == _type_of(right)
    if isinstance(left, JsObject) or not (strict or same_type):
        raise UnknownValueError("a comparison would have to be run")
    return same_type and left == right


def _type_of(value: Value) -> str:
    if is_nullish(value) or isinstance(value, JsObject):
        return "undefined" if value is UNDEFINED else "object"
    if isinstance(value, bool):
        return "boolean"
    return "string" if isinstance(value, str) else "number"
