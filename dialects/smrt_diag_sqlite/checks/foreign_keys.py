"""Rows whose parent row does not exist."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.wording import count
from smrt_diag_sqlite.checks.scan import Scan

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


FOREIGN_KEY_VIOLATION = Code(
    "sqlite_foreign_key_violation",
    "error",
    "Rows refer to a parent row that does not exist.",
    "List them with `PRAGMA foreign_key_check`, and have the app set `PRAGMA foreign_keys = ON`.",
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    scan = checkup.shared(Scan)
    children = [table.name for table in scan.tables if "references" in table.sql.lower()]
    return scan.each("foreign keys", children, _orphans)


def _orphans(scan: Scan, table: str) -> Results:
    for parent, rows, columns in scan.fetch(_ORPHANS, table):
        message = f"{table} ({columns}) has {count(rows, 'row')} without a parent in {parent}"
        evidence = {"table": table, "columns": columns, "parent": parent, "rows": rows}
        yield Finding(FOREIGN_KEY_VIOLATION, message, evidence)


CHECK = Check("foreign keys", (FOREIGN_KEY_VIOLATION,), Harm.FAILING_WRITES, run)

_ORPHANS = """
    SELECT v.parent, v.n,
           (SELECT group_concat("from", ', ') FROM pragma_foreign_key_list(?1) WHERE id = v.fkid)
    FROM (SELECT parent, fkid, count(*) AS n FROM pragma_foreign_key_check(?1) GROUP BY fkid) AS v
"""
