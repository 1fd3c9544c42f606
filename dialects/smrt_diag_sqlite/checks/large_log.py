"""A write-ahead log that checkpoints do not keep small."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.system.database_files import file_state, sidecar
from smrt_diag.system.textfiles import MIB

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


WAL_OVERSIZED = Code(
    "sqlite_wal_oversized",
    "warning",
    "The write-ahead log is far larger than checkpoints should let it become.",
    "End long read transactions, then run `PRAGMA wal_checkpoint(TRUNCATE)`.",
)

WAL_LIMIT = 64 * MIB  # sixteen times the size at which SQLite checkpoints by default


def run(checkup: "Checkup[SqliteSession]") -> Results:
    path = checkup.session.path
    wal, database = file_state(sidecar(path, "-wal")), file_state(path)
    if wal is None or database is None:
        return
    wal_bytes, database_bytes = wal[0], database[0]
    if wal_bytes > WAL_LIMIT:
        message = f"the write-ahead log has grown to {wal_bytes // MIB} MiB"
        evidence = {"walBytes": wal_bytes, "databaseBytes": database_bytes}
        yield Finding(WAL_OVERSIZED, message, evidence)


CHECK = Check("write-ahead log", (WAL_OVERSIZED,), Harm.SLOWNESS, run)
