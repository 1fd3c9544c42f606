"""Views that use a table or column which is gone."""

from collections import defaultdict
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag.text.wording import listed
from smrt_diag_sqlite.checks.replica import Replica
from smrt_diag_sqlite.checks.scan import Scan
from smrt_diag_sqlite.syntax.lexer import quote_name

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


BROKEN_VIEW = Code(
    "sqlite_broken_view",
    "warning",
    "A view uses a table or column that does not exist, so every query on it fails.",
    "Restore what it needs, or recreate the view.",
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    by_fault: dict[str, list[str]] = defaultdict(list)

    def compile_view(scan: Scan, name: str) -> Results:
        if fault := checkup.shared(Replica).fault(f"SELECT * FROM {quote_name(name)}"):
            by_fault[fault].append(name)
        return ()

    scan = checkup.shared(Scan)
    names = [entry.name for entry in scan.entries if entry.kind == "view" or entry.is_virtual]
    yield from scan.each("definition", names, compile_view)
    for fault, views in by_fault.items():
        subject = "the view" if len(views) == 1 else "the views"
        yield Finding(
            BROKEN_VIEW,
            f"{subject} {listed(views, EXAMPLES)} cannot be queried: {fault}",
            {"view": views[0], "views": views},
            next_step="Restore what is missing, or recreate the view from its text: "
            f"`SELECT sql FROM sqlite_master WHERE name = {quote_string(views[0])};`",
        )


CHECK = Check("views", (BROKEN_VIEW,), Harm.BROKEN_CODE, run)
