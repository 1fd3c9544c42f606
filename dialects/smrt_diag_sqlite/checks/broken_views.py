"""Views that use a table or column which is gone."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.errors import ReadError
from smrt_diag.text.sql_tokens import double_quoted
from smrt_diag_sqlite.checks.scan import Scan

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


BROKEN_VIEW = Code(
    "sqlite_broken_view",
    "warning",
    "A view uses a table or column that does not exist, so every query on it fails.",
    "Restore what it needs, or recreate the view.",
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    computed = [entry.name for entry in scan.entries if entry.kind == "view" or entry.is_virtual]
    return scan.each("definition", computed, _compile)


def _compile(scan: Scan, name: str) -> Results:
    try:
        scan.fetch(f"EXPLAIN QUERY PLAN SELECT * FROM {double_quoted(name)}")
    except ReadError as error:
        if not str(error).startswith(("no such table", "no such column")):
            raise
        yield Finding(BROKEN_VIEW, f"the view {name} cannot be queried: {error}", {"view": name})


CHECK = Check("views", (BROKEN_VIEW,), Harm.BROKEN_CODE, run)
