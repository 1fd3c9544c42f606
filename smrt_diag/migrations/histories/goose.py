"""goose. Old versions recorded a rollback as one more row, so a version's last row counts."""

from smrt_diag.migrations.folder import Folder
from smrt_diag.migrations.records import HistoryTable, Record


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    last_said = dict(table.select("version_id", "is_applied"))
    # Version 0 marks that the table was made.
    return [Record(str(version)) for version, is_up in last_said.items() if is_up and version]
