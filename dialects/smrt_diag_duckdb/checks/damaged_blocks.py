"""Blocks whose checksum is wrong, which only reading them shows."""

import time
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag.model import Name, Unchecked
from smrt_diag.text.wording import listed
from smrt_diag_duckdb.checks.labels import label
from smrt_diag_duckdb.syntax.names import quote

if TYPE_CHECKING:
    from smrt_diag_duckdb.session.transaction import DuckDBSession


DAMAGED = Code(
    "duckdb_damaged_blocks",
    "error",
    "Blocks of the file fail their checksum, so queries that read them fail.",
    "Stop the app and copy the file with its `.wal`. Then restore a backup, or copy the tables "
    "that can still be read into a new file.",
)


def run(checkup: "Checkup[DuckDBSession]") -> Results:
    session = checkup.session
    if session.is_borrowed:  # it answers from the app's cache, and a scan would empty that
        raise NotApplicableError
    deadline = time.monotonic() + session.limits.statement
    tables = session.fetch(_TABLES)
    labels = [label(Name(schema, name)) for _, schema, name in tables]
    damaged = []
    for position, table in enumerate(tables):
        if time.monotonic() > deadline:
            rest = listed(labels[position:], EXAMPLES)
            yield Unchecked(f"blocks of {rest}", "the time limit was reached; raise --timeout")
            break
        try:
            session.fetch(f"SELECT {_READ_ALL} FROM {quote(*table)}")
        except ReadError as error:
            if error.reason == "connection-lost":
                raise
            if error.reason == "corrupt":
                damaged.append(labels[position])
            else:
                yield Unchecked(f"blocks of {labels[position]}", str(error))
    if damaged:
        message = f"the file is corrupt: blocks of {listed(damaged, EXAMPLES)} fail their checksum"
        yield Finding(DAMAGED, message, {"tables": damaged})


CHECK = Check("blocks", (DAMAGED,), Harm.OUTAGE, run)

# It has the engine read every value, and brings back nothing of them.
_READ_ALL = "system.main.max(system.main.hash(COLUMNS(*))) IS NULL"
# The small ones go first, so that the time limit costs as few as it can.
_TABLES = """
SELECT database_name, schema_name, table_name FROM system.main.duckdb_tables()
WHERE database_name = system.main.current_database() AND estimated_size > 0
ORDER BY estimated_size, schema_name, table_name
"""
