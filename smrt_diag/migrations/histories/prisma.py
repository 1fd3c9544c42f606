"""Prisma: a folder for each migration, and a row for each attempt."""

import re

from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.plain import as_one_query
from smrt_diag.migrations.records import HistoryTable, Record
from smrt_diag.migrations.scripts import Scripts
from smrt_diag.migrations.sifting import is_engine

_SHA256_DIGITS = 64  # old versions wrote shorter sums, without each byte's leading zero


def arrange(scripts: Scripts) -> list[Migration]:
    """It begins no transaction itself."""
    if is_engine("sqlite", scripts.engine):
        return [migration._replace(transaction="none") for migration in scripts.by_layout()]
    return [as_one_query(migration) for migration in scripts.by_layout()]


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    columns = ("migration_name", "checksum", "finished_at", "rolled_back_at", "logs")
    return [
        Record(
            str(name),
            checksum if len(str(checksum)) == _SHA256_DIGITS else None,
            failed=finished is None,
            error=_cause(str(logs or "")),
        )
        for name, checksum, finished, rolled_back, logs in table.select(
            *columns, order="started_at"
        )
        if rolled_back is None
    ]


def _cause(logs: str) -> str | None:
    """Return the engine's message alone, since the rest of the log quotes statements and rows."""
    found = re.search(r"Database error:\s*(.+)", logs)
    return found[1] if found else None
