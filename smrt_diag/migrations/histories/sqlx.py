"""sqlx."""

from smrt_diag.migrations.folder import Folder
from smrt_diag.migrations.records import HistoryTable, Record


def records(table: HistoryTable, folder: Folder | None) -> list[Record]:
    return [
        Record(str(version), checksum.hex() if isinstance(checksum, bytes) else None, not success)
        for version, checksum, success in table.select("version", "checksum", "success")
    ]
