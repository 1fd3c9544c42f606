"""A journal that a writer left when it died."""

from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.system.database_files import sidecar

if TYPE_CHECKING:
    from smrt_diag_sqlite.session.transaction import SqliteSession


INTERRUPTED_TRANSACTION = Code(
    "sqlite_interrupted_transaction",
    "warning",
    "A writer died in mid-transaction, and the file is whole only together with its journal.",
    "Keep the `-journal` file. The app rolls the transaction back when it next opens the database.",
)


def run(checkup: "Checkup[SqliteSession]") -> Results:
    if checkup.session.view.recovered:
        journal = sidecar(checkup.session.path, "-journal").name
        message = (
            f"{journal} holds an interrupted transaction; it was rolled back in a private copy"
        )
        yield Finding(INTERRUPTED_TRANSACTION, message, {"journal": journal})


CHECK = Check("interrupted transaction", (INTERRUPTED_TRANSACTION,), Harm.OUTAGE, run)
