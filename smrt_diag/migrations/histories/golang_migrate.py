"""golang-migrate. Its one row has the last version tried, and whether that failed."""

from smrt_diag.migrations.folder import Folder, Migration
from smrt_diag.migrations.plain import as_one_query
from smrt_diag.migrations.records import HistoryTable, Record
from smrt_diag.migrations.scripts import Scripts
from smrt_diag.migrations.sifting import is_engine


def arrange(scripts: Scripts) -> list[Migration]:
    """Only its driver for SQLite begins a transaction."""
    if is_engine("sqlite", scripts.engine):
        return scripts.by_layout()
    return [as_one_query(migration) for migration in scripts.by_layout()]


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    return [
        Record(str(version), failed=bool(dirty), covers_earlier=True)
        for version, dirty in table.select("version", "dirty")
    ]
