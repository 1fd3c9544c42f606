"""Rewriting rules that cost nothing until a text could match them."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

MASK = "***"

# Matches the end of a text after which a name comes, as in `relation "`.
BEFORE_SQL_NAME = (
    r"(?i)\b(?:column|table|relation|constraint|index|schema|view|sequence|trigger|policy)"
    r"(?:\\?[\"'])?:? ?\"?$"
)

_MAX_PASSES = 8
_CONTEXT = 80

# Patterns are kept as text and compiled on first use, since most runs need few of them.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)


class Rule(NamedTuple):
    """A pattern, and what `re.sub` puts in place of each match.

    Every repeat in a pattern must be bounded or consume what it scans, so that a pass is linear.
    """

    hints: tuple[str, ...]  # one of these is in the lower-cased text, or the rule is skipped
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]


def apply(rules: Sequence[Rule], text: str, hints_in: str | None = None) -> str:
    """Return the text after one pass of each rule, in order.

    The rules' hints are looked for in `hints_in`, which by default is the text.
    """
    lowered = (text if hints_in is None else hints_in).lower()
    for hints, pattern, replacement in rules:
        for hint in hints:
            if hint in lowered:
                text = compiled(pattern).sub(replacement, text)
                break
    return text


def until_stable(rewrite: Callable[[str], str], text: str) -> str:
    """Repeat a rewrite, since removing one thing can uncover another."""
    for _ in range(_MAX_PASSES):
        rewritten = rewrite(text)
        if rewritten == text:
            break
        text = rewritten
    return text


def text_before(found: re.Match[str]) -> str:
    """Return the few characters that lead up to a match."""
    return found.string[max(found.start() - _CONTEXT, 0) : found.start()]


def mask_value(found: re.Match[str]) -> str:
    """Return the match with its group `value` masked."""
    start = found.start("value") - found.start()
    end = found.end("value") - found.start()
    return found[0][:start] + MASK + found[0][end:]


def mask_if(is_secret: Callable[[re.Match[str]], object]) -> Callable[[re.Match[str]], str]:
    """Return a replacement that masks the group `value` of each match that `is_secret`."""
    return lambda found: mask_value(found) if is_secret(found) else found[0]
