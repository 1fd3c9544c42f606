"""JSON values written as JavaScript literals, in the style of s-m-r-t's own source."""

import json
import math
from collections.abc import Mapping

from smrt_diag.smrt.workspace.class_spec import is_identifier

_MAX_NESTING = 32


def literal(value: object, depth: int = 0) -> str:
    """Return a value's literal. Raises `ValueError` if it is not JSON, or is nested too deeply."""
    if depth > _MAX_NESTING:
        raise ValueError("nested too deeply")
    if isinstance(value, str):
        return "'" + "".join(_escaped(character) for character in value) + "'"
    if isinstance(value, list):
        return "[" + ", ".join(literal(item, depth + 1) for item in value) + "]"
    if isinstance(value, Mapping):
        if not value:
            return "{}"
        pairs = [f"{_key(str(key))}: {literal(item, depth + 1)}" for key, item in value.items()]
        return "{ " + ", ".join(pairs) + " }"
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return json.dumps(value)
    raise ValueError("not a JSON value")


def decimal_literal(value: float) -> str:
    """Return a number with a decimal point, by which the scanner tells it from an integer."""
    digits, exponent_mark, exponent = literal(value).partition("e")
    if "." not in digits:
        digits += ".0"
    return digits + exponent_mark + exponent


def _key(name: str) -> str:
    if name == "__proto__":  # written plainly, it would set the object's prototype
        return "['__proto__']"
    return name if is_identifier(name) else literal(name)


def _escaped(character: str) -> str:
    if character in "'\\":
        return "\\" + character
    if character.isprintable():
        return character
    return json.dumps(character)[1:-1]  # JSON's escape, without the quotes
