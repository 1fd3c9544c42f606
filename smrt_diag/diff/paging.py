"""Cutting a diff into pages."""

from typing import Any
from zlib import crc32

from smrt_diag.diff.results import SchemaDiff
from smrt_diag.errors import ArgumentError


def cut_to_page(
    data: SchemaDiff, coverage: dict[str, Any], cursor: str | None, limit: int | None
) -> None:
    """Keep the same stretch of each list; the counts stay whole.

    Each call compares afresh, so a cursor also names the diff that it belongs to.
    """
    lists: list[list[Any]] = [
        data["changes"],
        data["tableChanges"],
        data["addedTables"],
        data["orphanTables"],
        coverage["unchecked"],
    ]
    names = [(c["type"], c["table"], c["name"]) for c in (*data["changes"], *data["tableChanges"])]
    fingerprint = f"{crc32(ascii(names).encode()):08x}"
    start = _position(cursor, fingerprint) if cursor else 0
    longest = max(map(len, lists))
    end = longest if limit is None else start + limit
    for entries in lists:
        entries[:] = entries[start:end]
    data["truncated"] = end < longest
    data["nextCursor"] = f"{end}-{fingerprint}" if end < longest else None


def _position(cursor: str, fingerprint: str) -> int:
    position, _, belongs_to = cursor.partition("-")
    if not position.isdecimal() or len(position) > 9 or not belongs_to:
        raise ArgumentError("cursor: not a `nextCursor` of this tool")
    if belongs_to != fingerprint:
        raise ArgumentError("cursor: the diff has changed since that page; start again without it")
    return int(position)
