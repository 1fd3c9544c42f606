"""Optional colour for reports that read the same without it."""

from collections.abc import Callable

Paint = Callable[[str, str], str]
"""Takes text that is already printable, and a style: bold, dim, red, green, yellow or cyan."""

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def plain(text: str, style: str) -> str:
    return text


def coloured(text: str, style: str) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
