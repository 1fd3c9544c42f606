"""Describing an error in the project's code: all of its text, but the value of no setting."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from . import places
from .barriers import REASON, Stopped

_LONGEST_LINE = 240
_LONGEST_TEXT = 8000
_LARGEST_SETTINGS_FILE = 2**16
_SHORTEST_BARE_VALUE = 4  # a shorter one is hidden only where it is quoted
_HIDDEN = "[value]"
_SHELLS_OWN = re.compile(r"_|(OLD)?PWD|HOME|USER|LOGNAME|SHELL|TERM|LANG|LC_\w+|TMPDIR|\w*PATH")
_SETTING = re.compile(r"""^(?:[\w"'. \t-]+[=:])?[ \t]*(?:"(.*?)"|'(.*?)'|(.*?)(?: #.*)?$)""", re.M)
_URL_PASSWORD = re.compile(r"://[^:/@]*:(.+)@")
_DRIVER_PARAMETERS = re.compile(r"\[parameters: .*")


class UnusableError(Exception):
    """What was named cannot be used. The message is ours, and needs no place."""


def describe(error: BaseException, opened: Iterable[str] = ()) -> dict[str, Any]:
    """Return an error's text and place. `opened` are the files that settings may have come from."""
    if isinstance(error, UnusableError):
        return {"error": str(error), "place": None}
    try:
        text = _text(error, set(_settings_values(list(opened))))
    except Stopped:  # it is about a value that was withheld
        text = REASON
    return {"error": text[:_LONGEST_TEXT], "place": _place(error)}


def _text(error: BaseException, values: set[str]) -> str:
    kind = type(error).__name__
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    if isinstance(error, Stopped):
        return REASON
    if isinstance(error, SyntaxError):
        return f"{kind}: {error.msg}"
    if isinstance(error, ModuleNotFoundError):
        advice = "if it is installed elsewhere, name that interpreter with --python"
        return f"{kind}: {error}; {advice}"
    lines = _DRIVER_PARAMETERS.sub("", str(error)).splitlines()
    if kind == "ValidationError" and callable(getattr(error, "errors", None)):
        problems = error.errors()  # type: ignore[attr-defined]
        # pydantic's own text prints the input, cut in the middle so that it is not recognised.
        lines = [f"{'.'.join(map(str, p['loc']))}: {p['msg']}".lstrip(": ") for p in problems]
        values = values.union(*(_texts_in(problem.get("input")) for problem in problems))
    text = _without(values, "\n".join(lines))
    text = "; ".join(line.strip() for line in text.splitlines() if line.strip())
    text = f"{kind}: {text}".rstrip(": ")
    cause = error.__cause__
    if cause and cause is not error and not cause.__cause__ and str(cause) not in str(error):
        text += f"; caused by {_text(cause, values)}"
    return text


def _settings_values(files: list[str]) -> Iterator[str]:
    yield from (value for name, value in os.environ.items() if not _SHELLS_OWN.fullmatch(name))
    for file in files:
        if places.is_project(file) and not file.endswith((".py", ".pyc")):
            with suppress(OSError, UnicodeError):
                if Path(file).is_file() and Path(file).stat().st_size < _LARGEST_SETTINGS_FILE:
                    yield from map("".join, _SETTING.findall(Path(file).read_text("utf-8")))


def _texts_in(value: object) -> set[str]:
    parts = value.values() if isinstance(value, dict) else [value]
    return {part for part in parts if isinstance(part, str)}


def _without(values: set[str], text: str) -> str:
    passwords = {password for value in values for password in _URL_PASSWORD.findall(value)}
    values = values | passwords | set(map(unquote, passwords))
    spellings = {form.strip() for value in values for form in (value, repr(value)[1:-1])}
    for value in sorted(filter(None, spellings), key=len, reverse=True):
        if value in text:
            is_short = len(value) < _SHORTEST_BARE_VALUE
            pattern = r"""(?<=['"]){}(?=['"])""" if is_short else r"(?<!\w){}(?!\w)"
            text = re.sub(pattern.format(re.escape(value)), _HIDDEN, text)
    return text


def _place(error: BaseException) -> tuple[str, int | None, str] | None:
    """Prefer the innermost line of the project, then of any library but the ORM."""
    lines = [(f.filename, f.lineno, f.line) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno, error.text))
    foreign = [
        (file, line, source.strip()[:_LONGEST_LINE])
        for file, line, source in lines
        if source and Path(file).is_file() and not places.is_ours(file)
        if not places.is_standard(file)
        if places.installed_package(file) not in ("sqlalchemy", "django")
    ]
    own = [place for place in foreign if places.is_project(place[0])]
    return (own or foreign)[-1] if foreign else None
