"""Stored times as instants. SQLite keeps them as text in several forms, or as numbers."""

from datetime import datetime, timedelta

_DIGITS = "0123456789"
_LONG_FRACTION = "????-??-??[T ]??:??:??.[0-9][0-9][0-9][0-9]*"
_WIDEST_OFFSET = timedelta(hours=15)
_FIRST_DATE = "1900-"  # epoch numbers sort before it, also when they are stored as text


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


def since(column: str, declared_type: str, moment: datetime) -> list[str]:
    """Return index ranges that together hold every value from `moment` on."""
    start, earliest = (f"{time:%Y-%m-%dT%H:%M:%S}" for time in (moment, moment - _WIDEST_OFFSET))
    day = earliest.partition("T")[0]
    # With a space for the T, or with an offset, a value can sort before one that is older.
    is_misplaced = (
        f"{column} NOT GLOB '??????????T*Z' "
        f"AND {instant(column, declared_type)} >= {int(moment.timestamp()) * 1000}"
    )
    return [
        f"{column} >= '{start}'",
        f"{column} >= '{earliest}' AND {column} < '{start}' AND {is_misplaced}",
        f"{column} >= '{day}' AND {column} < '{day}T' AND {is_misplaced}",
        f"{column} < '{_FIRST_DATE}'",
    ]
