"""What a script takes from outside itself: imports, globals, and the few that can be imitated."""

import os.path
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urljoin

from smrt_diag.smrt.javascript.values import (
    UNDEFINED,
    JsObject,
    Lazy,
    UnknownValueError,
    Value,
    is_truthy,
    to_number,
    to_text,
)

# Functions that exist for their argument's type, and return it as it is.
_IDENTITY_FUNCTION = re.compile(r"(?:.*\.)?define\w*Config|Object\.(?:freeze|seal)|structuredClone")
# Functions and string methods that are imitated. Each gets its arguments as strings.
_TEXT_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "String": lambda text: text,
    "Number": lambda text: to_number(text.strip()),
    "parseInt": lambda text, base="10": int(text, int(base)),
    "encodeURIComponent": lambda text: quote(text, safe="!*'()"),
    "path.join": lambda *parts: os.path.normpath("/".join(part for part in parts if part)),
    "path.dirname": os.path.dirname,
    "os.homedir": lambda: str(Path.home()),
    "url.fileURLToPath": lambda url: unquote(url.removeprefix("file://")),
    "URL": lambda url, base: urljoin(base, url),
}
_TEXT_METHODS: dict[str, Callable[..., Value]] = {
    "trim": lambda text: text.strip(),
    "toString": lambda text: text,
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
    "startsWith": lambda text, start: text.startswith(start),
    "endsWith": lambda text, end: text.endswith(end),
    "includes": lambda text, part: part in text,
}


@dataclass
class Host:
    """The process that would run the script. Without one, its variables and paths are unknown."""

    file: Path
    variables: Mapping[str, str] = field(repr=False)
    consulted: list[str] = field(default_factory=list)  # the variables read so far


class Outside(JsObject):
    """A global or an import, by its dotted name, such as `process.env` or `path.join`.

    Reading a property only makes the name longer. It is using the value that raises, unless it is
    one of those that are imitated.
    """

    def __init__(self, name: str, host: Host | None) -> None:
        self.name = name.removeprefix("node:")
        self._host = host

    def get(self, key: str) -> Value:
        if self.name == "process.env" and self._host:
            self._host.consulted.append(key)
            return self._host.variables.get(key, UNDEFINED)
        return outside_value(f"{self.name}.{key}".removeprefix("globalThis."), self._host)

    def names(self) -> list[str]:
        raise self._unknown()

    def require_known(self) -> None:
        if self.name not in ("process", "process.env"):
            raise self._unknown()

    def call(self, arguments: Sequence[Lazy]) -> Value:
        if _IDENTITY_FUNCTION.fullmatch(self.name) and len(arguments) == 1:
            return arguments[0]()
        if self.name == "Boolean" and arguments:
            return is_truthy(arguments[0]())
        if self.name == "require" and arguments:
            return Outside(to_text(arguments[0]()), self._host)
        if self._host and self.name in ("process.cwd", "path.resolve"):
            # The app is taken to run in the folder of its config file.
            parts = (to_text(argument()) for argument in arguments)
            return os.path.normpath(self._host.file.parent.joinpath(*parts))
        if self.name in _TEXT_FUNCTIONS:
            return _TextFunction(_TEXT_FUNCTIONS[self.name]).call(arguments)
        raise UnknownValueError(f"{self._short_name()}() would have to be run")

    def _unknown(self) -> UnknownValueError:
        return UnknownValueError(f"{self._short_name()} comes from outside the file")

    def _short_name(self) -> str:
        """Return the name for a message, without the folders of an import's path."""
        return self.name.rpartition("/")[2][:80]


class _TextFunction(JsObject):
    """A JavaScript function of strings, imitated by a Python one."""

    def __init__(self, function: Callable[..., Value], *bound: str) -> None:
        self._function = function
        self._bound = bound  # the string that a method was read from

    def get(self, key: str) -> Value:
        raise UnknownValueError("a function's property is used")

    def names(self) -> list[str]:
        raise UnknownValueError("a function is used as data")

    def call(self, arguments: Sequence[Lazy]) -> Value:
        texts = [to_text(argument()) for argument in arguments]
        try:
            return self._function(*self._bound, *texts)
        except (TypeError, ValueError, RuntimeError):
            raise UnknownValueError("a call has arguments that cannot be followed") from None


def outside_value(name: str, host: Host | None) -> Value:
    """Return the value of a dotted name that the script does not declare, or a stand-in for it."""
    if host and name in ("__dirname", "import.meta.dirname"):
        return str(host.file.parent)
    if host and name in ("__filename", "import.meta.filename"):
        return str(host.file)
    if host and name == "import.meta.url":
        return host.file.as_uri()
    return Outside(name, host)


def text_member(text: str, key: str) -> Value:
    """Return a string's `length`, or one of its imitated methods."""
    if key == "length":
        # JavaScript counts UTF-16 units, so an emoji is two.
        return len(text.encode("utf-16-le", "surrogatepass")) // 2
    if key not in _TEXT_METHODS:
        raise UnknownValueError(f"the string method {key[:80]} would have to be run")
    return _TextFunction(_TEXT_METHODS[key], text)
