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
        return key in self.names()

    def call(self, arguments: "Sequence[Lazy]") -> "Value":
        raise UnknownValueError("something that is not a function is called")

    def require_known(self) -> None:
        """Raise unless this is surely an object, and not a stand-in for an outside value."""
        return


Value: TypeAlias = str | int | float | bool | Undefined | JsObject | None
Lazy: TypeAlias = Callable[[], Value]


class JsArray(JsObject):
    def __init__(self, items: Sequence[Lazy]) -> None:
        self.items = items

    def get(self, key: str) -> Value:
        if key == "length":
            return len(self.items)
        if not (key.isdecimal() and len(key) < 10):
            raise UnknownValueError("an array's method is used")
        return self.items[int(key)]() if int(key) < len(self.items) else UNDEFINED

    def names(self) -> list[str]:
        return [str(index) for index in range(len(self.items))]


def is_nullish(value: Value) -> bool:
    if isinstance(value, JsObject):
        value.require_known()
    return value is None or value is UNDEFINED


def is_truthy(value: Value) -> bool:
    return not is_nullish(value) and bool(value)


def to_text(value: Value) -> str:
    """Return what `String(value)` gives for a primitive."""
    if isinstance(value, JsObject):
        value.require_known()
        raise UnknownValueError("an object is used as text")
    if value is None or value is UNDEFINED:
        return "null" if value is None else "undefined"
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def member(value: Value, *path: str) -> Value:
    """Follow a path of properties, as `value?.a?.b` does."""
    for key in path:
        value = value.get(key) if isinstance(value, JsObject) else UNDEFINED
    return value


def to_number(text: str) -> int | float:
    try:
        number = float(int(text, 0) if text[:2].lower() in ("0x", "0o", "0b") else text or 0)
    except (ValueError, OverflowError):
        raise UnknownValueError("a value is not a plain number") from None
    return int(number) if number.is_integer() else number
