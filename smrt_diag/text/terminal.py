"""Lines for a terminal: wrapped, inert, and the same to read with or without colour."""

from collections.abc import Callable
from textwrap import wrap
from unicodedata import east_asian_width

from smrt_diag.text.escaping import printable

Paint = Callable[[str, str], str]
"""Takes text that is already printable, and a style: bold, dim, red, green, yellow or cyan."""

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# Stands for the second cell of a wide character while wrapping. No printable text holds it.
_FILLER = "\0"


def plain(text: str, style: str) -> str:
    """The `Paint` for output without colour."""
    return text


def coloured(text: str, style: str) -> str:
    """The `Paint` that uses ANSI escape codes."""
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def wrapped(prefix: str, text: str, width: int, indent: str | None = None) -> list[str]:
    """Return a text as printable lines of at most `width` cells.

    The first line starts with `prefix`. The others start with `indent`, or without one are aligned
    with the first line's text.
    """
    padded = _with_fillers(printable(text))
    if len(prefix) + len(padded) <= width:
        lines = [prefix + padded] if padded.strip() else []
    else:
        if indent is None:
            indent = " " * len(prefix)
        if _FILLER in padded:
            width -= 1  # a break may fall between a wide character and its filler
        lines = wrap(
            padded, width, initial_indent=prefix, subsequent_indent=indent, break_on_hyphens=False
        )
    return [line.replace(_FILLER, "") for line in lines]


def cells(text: str) -> int:
    """Return the width of a printable text on the screen."""
    return len(_with_fillers(text))


def _with_fillers(text: str) -> str:
    """Put a filler after each wide character, so that the text's length is its width in cells."""
    if text.isascii():
        return text
    return "".join(
        char + _FILLER if east_asian_width(char) in ("W", "F") else char for char in text
    )
