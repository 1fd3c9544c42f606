"""JavaScript's values, as far as they can be known from the text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias

from tree_sitter import Node

from smrt_diag.smrt.javascript.syntax import line_of


class UnknownValueError(Exception):
    """Only running the script would tell. The reason quotes names, never values."""

    def __init__(self, reason: str, node: Node | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line_of(node) if node else 0  # 0 until the evaluator fills it in


class Undefined(Enum):
    """JavaScript's `undefined`. Python's None stands for `null`."""

    UNDEFINED = "undefined"


UNDEFINED = Undefined.UNDEFINED


class JsObject(ABC):
    """An object whose properties are evaluated one by one, when they are asked for."""

    @abstractmethod
    def get(self, key: str) -> "Value":
        """Return a property's value, or `UNDEFINED`."""

    @abstractmethod
    def names(self) -> list[str]:
        """Return the names of the properties, in order."""

    def has(self, key: str) -> bool:
        """Say whether the object has a property, even one whose value is unknown."""
        return key in self.names()

    def call(self, arguments: "Sequence[Lazy]") -> "Value":
        """Return the result of calling the object as a function."""
        raise UnknownValueError("something that is not a function is called")

    def require_known(self) -> None:
        """Raise unless this is surely an object, and not a stand-in for an outside value."""
        return


Value: TypeAlias = str | int | float | bool | Undefined | JsObject | None
Lazy: TypeAlias = Callable[[], Value]  # a value that is worked out only if it is needed

_MAX_INDEX_DIGITS = 9


class JsArray(JsObject):
    """An array. Its items and its length can be read, but none of its methods."""

    def __init__(self, items: Sequence[Lazy]) -> None:
        self.items = items

    def get(self, key: str) -> Value:
        if key == "length":
            return len(self.items)
        if not key.isdecimal() or len(key) > _MAX_INDEX_DIGITS:
            raise UnknownValueError("an array's method is used")
        index = int(key)
        return self.items[index]() if index < len(self.items) else UNDEFINED

    def names(self) -> list[str]:
        return [str(index) for index in range(len(self.items))]


def lazy_undefined() -> Value:
    """Stand for an argument, an initializer or a return value that is left out."""
    return UNDEFINED


def is_nullish(value: Value) -> bool:
    """Say whether a value is `null` or `undefined`. Raises for a stand-in, which may be."""
    if isinstance(value, JsObject):
        value.require_known()
    return value is None or value is UNDEFINED


def is_truthy(value: Value) -> bool:
    """Return `Boolean(value)`. Every object is true, even an empty array."""
    return not is_nullish(value) and bool(value)


def to_text(value: Value) -> str:
    """Return what `String(value)` gives for a primitive."""
    if isinstance(value, JsObject):
        value.require_known()
        raise UnknownValueError("an object is used as text")
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if value is UNDEFINED:
        return "undefined"
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).removesuffix(".0")


def member(value: Value, *path: str) -> Value:
    """Follow a path of properties, as `value?.a?.b` does."""
    for key in path:
        value = value.get(key) if isinstance(value, JsObject) else UNDEFINED
    return value


def to_number(text: str) -> int | float:
    """Return the number that a literal or a string spells, as an `int` if it is whole."""
    if not text:
        return 0  # as `Number("")` is
    has_base_prefix = text[:2].lower() in ("0x", "0o", "0b")
    try:
        number = float(int(text, base=0)) if has_base_prefix else float(text)
    except (ValueError, OverflowError):
        raise UnknownValueError("a value is not a plain number") from None
    return int(number) if number.is_integer() else number
