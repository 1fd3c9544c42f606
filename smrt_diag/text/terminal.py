"""Lines for a terminal: wrapped, inert, and the same to read with or without colour."""

from collections.abc import Callable
from textwrap import wrap
from unicodedata import east_asian_width

from smrt_diag.text.escaping import printable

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
    if not line.isascii():  # a filler stands for the second cell of each wide character
        line = "".join(f"{c}\0" if east_asian_width(c) in ("W", "F") else c for c in line)
    if len(prefix) + len(line) <= width:
        lines = [prefix + line] if line.strip() else []
    else:
        rest = " " * len(prefix) if indent is None else indent
        room = width - ("\0" in line)  # a break may fall before a filler
        lines = wrap(
            line, room, initial_indent=prefix, subsequent_indent=rest, break_on_hyphens=False
        )
    return [line.replace("\0", "") for line in lines]
