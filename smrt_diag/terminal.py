"""Lines for a terminal: wrapped, inert, and the same to read with or without colour."""

from collections.abc import Callable
from textwrap import wrap

from smrt_diag.escaping import printable

Paint = Callable[[str, str], str]
"""Takes text that is already printable, and a style: bold, dim, red, green, yellow or cyan."""

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


def wrapped(prefix: str, text: str, width: int, indent: str | None = None) -> list[str]:
    """Return printable lines, the first after `prefix` and the rest aligned with it or indented."""
    line = printable(text)
    if len(prefix) + len(line) <= width:
        return [prefix + line] if line.strip() else []
    rest = " " * len(prefix) if indent is None else indent
    return wrap(line, width, initial_indent=prefix, subsequent_indent=rest, break_on_hyphens=False)
