"""Turning what a driver returns into JSON values, and instants into words."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from smrt_diag.redact import scrub_error
from smrt_diag.text.wording import count

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

ERROR_CHARACTERS = 2000  # how much of a stored error is fetched
TRUE_TEXTS = ("1", "t", "true")
_FALSE_TEXTS = ("0", "f", "false")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(instant: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=instant)


def iso_time(instant: float | None) -> str | None:
    """Spell epoch milliseconds in UTC. Infinity and years past 9999 have no spelling."""
    if instant is None:
        return None
    try:
        return moment(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except OverflowError:
        return None


def duration(milliseconds: float) -> str:
    """Return a length of time in the largest unit of which it has two: "90 minutes"."""
    for unit, noun in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if milliseconds >= 2 * unit:
            return count(int(milliseconds // unit), noun)
    return count(max(0, int(milliseconds // SECOND)), "second")


def ago(time: str | float | None, now: float) -> str:
    """Return "3 hours ago" for a time in ISO 8601 or in epoch milliseconds."""
    if time is None:
        return "at an unknown time"
    instant = datetime.fromisoformat(time).timestamp() * SECOND if isinstance(time, str) else time
    return f"{duration(now - instant)} ago"


def first_line(error: str | None) -> str:
    lines = (error or "").strip().splitlines()
    return lines[0] if lines else "no error text was stored"


def as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value)


def whole_words(error: object) -> str:
    """Drop the word that our own cut split: half of a secret would get past the scrubber."""
    text = as_text(error) or ""
    if len(text) < ERROR_CHARACTERS:
        return text
    all_but_last_word = text.rsplit(maxsplit=1)[:-1]
    return " ".join([*all_but_last_word, "..."])


def _as_integer(value: Any) -> int | None:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _as_flag(value: object) -> bool | None:
    text = str(value).lower()
    if text in TRUE_TEXTS:
        return True
    return False if text in _FALSE_TEXTS else None


CONVERTERS: dict[str, Callable[[Any], object]] = {
    "label": lambda value: as_text(value) or "",
    "text": as_text,
    "error": lambda value: None if value is None else scrub_error(whole_words(value)),
    "integer": _as_integer,
    "flag": _as_flag,
    "time": iso_time,
}
