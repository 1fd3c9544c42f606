"""Stored times as instants. A time without a zone is UTC, whatever the session's zone."""

from datetime import datetime

_ZONE = ":[0-9.]+(Z|[+-][0-9:]+)$"


def instant(column: str, declared_type: str) -> str:
    """Return SQL for the value in epoch milliseconds, or NULL if it is no time."""
    if _is_native(declared_type):
        return f"floor(epoch_us({column}) / 1000)"
    text = f"CAST({column} AS VARCHAR)"
    return (
        f"floor(CASE WHEN regexp_matches({text}, '{_ZONE}') "
        f"THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)) "
        f"ELSE epoch_us(TRY_CAST({text} AS TIMESTAMP)) END / 1000)"
    )


def since(column: str, declared_type: str, moment: datetime) -> list[str]:
    """Return ranges that together hold every value from `moment` on, or none if it takes a scan."""
    return [f"{column} >= '{moment.isoformat()}'"] if _is_native(declared_type) else []


def _is_native(declared_type: str) -> bool:
    return declared_type.upper().startswith(("TIMESTAMP", "DATE"))
