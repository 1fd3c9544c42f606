"""Rewriting rules that cost nothing until a text could match them."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

MASK = "***"

BEFORE_SQL_NAME = (
    r"(?i)\b(?:column|table|relation|constraint|index|schema|view|sequence|trigger|policy)"
    r"(?:\\?[\"'])?:? ?\"?$"
)

_MAX_PASSES = 8
_CONTEXT = 80

compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)


class Rule(NamedTuple):
    """Every repeat in a pattern is bounded or consumes what it scans, so a pass is linear."""

    hints: tuple[str, ...]  # one of these is in the lower-cased text, or the rule is skipped
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]


def apply(rules: Sequence[Rule], text: str) -> str:
    lowered = text.lower()
    for hints, pattern, replacement in rules:
        for hint in hints:
            if hint in lowered:
                text = compiled(pattern).sub(replacement, text)
                break
    return text


def until_stable(rewrite: Callable[[str], str], text: str) -> str:
    """Repeat a rewrite, since removing one thing can uncover another."""
    for _ in range(_MAX_PASSES):
        before, text = text, rewrite(text)
        if text == before:
            break
    return text


def text_before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _CONTEXT, 0) : found.start()]


def mask_value(found: re.Match[str]) -> str:
    """Return the match with its group `value` masked."""
    start, end = (place - found.start() for place in found.span("value"))
    return found[0][:start] + MASK + found[0][end:]


def mask_if(is_secret: Callable[[re.Match[str]], object]) -> Callable[[re.Match[str]], str]:
    return lambda found: mask_value(found) if is_secret(found) else found[0]
