"""Damage to a table, to its indexes or to the file's own bookkeeping."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag_sqlite.checks.scan import Scan

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


INTEGRITY = Code(
    "sqlite_integrity",
    "error",
    "A table, one of its indexes or the file's own bookkeeping is damaged.",
    "Stop the app and copy the file. Then restore a backup, or try `REINDEX` or `.recover`.",
)

_CATALOG = "sqlite_master"  # checking it also checks the list of free pages


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    return scan.each("integrity", [_CATALOG, *(table.name for table in scan.tables)], _examine)


def _examine(scan: Scan, table: str) -> Results:
    try:
        rows = scan.fetch("SELECT * FROM pragma_integrity_check(?)", table)
        report = "\n".join(text for (text,) in rows)
    except ReadError as error:
        if error.reason != "corrupt":
            raise
        report = str(error)
    # "*** in database main ***" is a heading.
    problems = [line for line in report.splitlines() if not line.startswith("***")]
    if problems != ["ok"]:
        subject = "the file's catalog or free space" if table == _CATALOG else f"table {table}"
        message = f"{subject} fails the integrity check: {problems[0]}"
        yield Finding(INTEGRITY, message, {"table": table, "problems": problems[:EXAMPLES]})


CHECK = Check("integrity", (INTEGRITY,), Harm.OUTAGE, run)
