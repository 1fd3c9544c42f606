"""A write-ahead log that keeps growing."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.system.database_files import file_state, sidecar
from smrt_diag.system.textfiles import MIB

if TYPE_CHECKING:
    from smrt_diag_duckdb.session.transaction import DuckDBSession


LARGE_LOG = Code(
    "duckdb_large_wal",
    "warning",
    "The write-ahead log has outgrown the size at which DuckDB checkpoints. Every open replays it.",
    "End the app's long transactions, then run CHECKPOINT.",
)

LOG_LIMIT = 256 * MIB  # DuckDB checkpoints at 16 MiB


def run(checkup: "Checkup[DuckDBSession]") -> Results:
    path = checkup.session.path
    if path is None:
        raise NotApplicableError
    log = file_state(sidecar(path, ".wal"))
    size = log[0] if log else 0
    if size > LOG_LIMIT:
        yield Finding(LARGE_LOG, f"the write-ahead log holds {size // MIB} MiB", {"bytes": size})


CHECK = Check("write-ahead log", (LARGE_LOG,), Harm.SLOWNESS, run)
