"""Cron expressions as s-m-r-t's schedule runner reads them: five fields, and numbers only."""

import re
from typing import NamedTuple

_TERM = re.compile(
    r"(?:\*|(?P<start>[0-9]{1,9})(?:-(?P<end>[0-9]{1,9}))?)(?:/(?P<step>[0-9]{1,9}))?"
)
_MOST_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)  # by month


class _Field(NamedTuple):
    name: str
    least: int
    most: int


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12),
    _Field("day of the week", 0, 7),
)


def cron_fault(cron: str) -> str | None:
    """Say why the runner cannot use a cron expression, if it cannot."""
    texts = cron.split()
    if len(texts) != len(_FIELDS):
        return f"a cron expression has {len(_FIELDS)} fields"
    values = list(map(_values, texts, _FIELDS))
    for field, matched in zip(_FIELDS, values, strict=True):
        if not matched:
            return f"bad {field.name}"
    _, _, days, months, _ = values
    has_weekday = texts[-1] != "*"  # then a date matches by either its day or its weekday
    if not has_weekday and all(min(days) > _MOST_DAYS[month - 1] for month in months):
        return "none of its months has such a day"
    return None


def _values(text: str, field: _Field) -> set[int]:
    """Return the values that a field matches, or none if the runner refuses it."""
    values: set[int] = set()
    for written in text.split(","):
        term = _TERM.fullmatch(written)
        if term is None or (written == "*" and text != "*"):  # a bare star cannot be in a list
            return set()
        start, step = int(term["start"] or field.least), int(term["step"] or 1)
        runs_to_the_end = term["step"] or not term["start"]
        end = int(term["end"] or (field.most if runs_to_the_end else start))
        if not (field.least <= start <= end <= field.most and step > 0):
            return set()
        values.update(range(start, end + 1, step))
    return values
