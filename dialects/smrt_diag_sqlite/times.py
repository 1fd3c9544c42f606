"""Stored times as instants. SQLite keeps them as text in several forms, or as numbers."""

from datetime import datetime

_DIGITS = "0123456789"
_LONG_FRACTION = "????-??-??[T ]??:??:??.[0-9][0-9][0-9][0-9]*"
_PLAIN = "[0-9][0-9][0-9][0-9]-??-??[T ]??:??:??"


def instant(column: str, declared_type: str) -> str:
    """Return SQL for the value in epoch milliseconds, or NULL if it is no time."""
    # julianday() rounds a longer fraction, and the other engines cut it.
    text = (
        f"CASE WHEN {column} GLOB '{_LONG_FRACTION}' "
        f"THEN substr({column}, 1, 23) || ltrim(substr({column}, 24), '{_DIGITS}') "
        f"ELSE {column} END"
    )
    day = (
        f"coalesce(julianday({text}), "
        f"CASE WHEN {column} GLOB '*:*[+-]??' THEN julianday({text} || ':00') "
        f"WHEN {column} GLOB '*:*[+-]????' "
        f"THEN julianday(substr({text}, 1, length({text}) - 2) || ':' || substr({column}, -2)) END)"
    )
    return (
        f"CASE WHEN {column} GLOB '????-*' THEN round(({day} - 2440587.5) * 86400000) "
        f"WHEN CAST({column} AS REAL) >= 1e11 THEN round({column}) "
        f"WHEN CAST({column} AS REAL) >= 1e8 THEN round({column} * 1000) END"
    )


def is_ordered(column: str, declared_type: str) -> str | None:
    """Return SQL that holds for a value in a form that `since` can find through an index."""
    return f"rtrim({column}, '.Z{_DIGITS}') || '00' GLOB '{_PLAIN}'"


def since(column: str, declared_type: str, moment: datetime) -> list[str]:
    """Return index ranges that together hold every such value from `moment` on."""
    day, clock = moment.date().isoformat(), moment.strftime("%H:%M:%S")
    return [
        f"{column} >= '{day}T{clock}'",
        f"{column} >= '{day} {clock}' AND {column} < '{day}T'",
        f"{column} < '0001-'",  # numbers sort before all text
    ]
