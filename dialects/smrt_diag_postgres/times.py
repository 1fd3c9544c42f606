"""Stored times as instants. A time without a zone is UTC, which is the session's zone."""

from datetime import datetime

_ISO = (
    "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
    "([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
    "(Z|[+-][01][0-9](:?[0-5][0-9])?)?)?$"
)


def instant(column: str, declared_type: str) -> str:
    """Return SQL for the value in epoch milliseconds, or NULL if it is no time."""
    if not _is_native(declared_type):
        column = f"CASE WHEN {column}::text ~ '{_ISO}' THEN {column}::text::timestamptz END"
    return f"floor(round(date_part('epoch', {column}) * 1000000) / 1000)"


def since(column: str, declared_type: str, moment: datetime) -> list[str]:
    """Return ranges that together hold every value from `moment` on, or none if it takes a scan."""
    return [f"{column} >= '{moment.isoformat()}'"] if _is_native(declared_type) else []


def _is_native(declared_type: str) -> bool:
    return declared_type.startswith(("timestamp", "date"))
