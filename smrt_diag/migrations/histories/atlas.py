"""Atlas: checkpoints, and one running hash over all files."""

import re

from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.records import HistoryTable, Record
from smrt_diag.migrations.scripts import Scripts

_BASELINE, _RESOLVED = 1, 4  # bits of a row's type


def arrange(scripts: Scripts) -> list[Migration]:
    return [
        migration._replace(kind="checkpoint")
        if re.search(r"(?m)^--\s*atlas:checkpoint\b", migration.sql or "")
        else migration
        for migration in scripts.by_layout()
    ]


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    rows = table.select("version", "type", "applied", "total", "error", "hash")
    return [
        Record(
            version,
            checksum,
            failed=applied < total and not kind & _RESOLVED,
            error=error and error.partition("\n")[0],
            covers_earlier=bool(kind & _BASELINE),
        )
        for version, kind, applied, total, error, checksum in rows
        if not version.startswith(".")  # the row that names the database for Atlas Cloud
    ]


def edited(folder: Folder, applied: dict[str, Record]) -> list[Migration]:
    """Return the first file whose hash differs, since each hash covers all files before it too.

    For the same reason nothing can be told once a file was removed, or put before an applied one.
    """
    import base64
    import hashlib

    order_run = iter(applied)
    running = hashlib.sha256()
    is_confirmed = True  # whether the files so far are known to be as they were
    for step in folder.steps:
        running.update(step.file.name.encode())
        if "atlas:sum ignore" not in (step.sql or ""):
            running.update(step.file.read_bytes())
        record = applied.get(step.key)
        if record and next(order_run) != step.key:
            break
        if not (record and record.checksum):
            is_confirmed = False
        elif record.checksum == base64.b64encode(running.digest()).decode():
            is_confirmed = True
        else:
            return [step] if is_confirmed else []
    return []
