"""A file that is mostly free blocks."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.diagnosis.free_space import is_mostly_free
from smrt_diag.system.textfiles import MIB
from smrt_diag_duckdb.syntax.names import quote

if TYPE_CHECKING:
    from smrt_diag_duckdb.session.transaction import DuckDBSession


FREE_BLOCKS = Code(
    "duckdb_free_blocks",
    "info",
    "Most of the file is free blocks. New rows reuse them, but it and its backups stay large.",
    "Copy the database into a new file with COPY FROM DATABASE. VACUUM does not shrink it.",
)


def run(checkup: "Checkup[DuckDBSession]") -> Results:
    session = checkup.session
    for free, total in session.fetch(_BYTES):
        if is_mostly_free(free, total):
            yield Finding(
                FREE_BLOCKS,
                f"{free // MIB:,} of the file's {total // MIB:,} MiB are free blocks",
                {"freeBytes": free, "databaseBytes": total},
                next_step="Stop the app, open the file and run `ATTACH 'compacted.duckdb'; "
                f"COPY FROM DATABASE {quote(session.catalog_name())} TO compacted;` "
                "Then put the new file in its place, and keep the old one until you have tried it.",
            )


CHECK = Check("free space", (FREE_BLOCKS,), Harm.LEFTOVER, run)

_BYTES = """
SELECT free_blocks * block_size, total_blocks * block_size
FROM system.main.pragma_database_size() WHERE database_name = system.main.current_database()
"""
