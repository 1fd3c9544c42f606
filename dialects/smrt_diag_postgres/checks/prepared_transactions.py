"""Prepared transactions that nobody has finished."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag.text.wording import listed
from smrt_diag_postgres.checks.activity import GROUP, lasting
from smrt_diag_postgres.checks.causes import blame
from smrt_diag_postgres.checks.holders import read_prepared

FORGOTTEN = Code(
    "postgres_prepared_transaction",
    "warning",
    "A transaction was prepared over five minutes ago. It keeps its locks and holds up vacuum.",
    "Ask its transaction manager how it ended, then run COMMIT PREPARED or ROLLBACK PREPARED.",
)

FORGOTTEN_SECONDS = 300


def run(checkup: Checkup) -> Results:
    old = [p for p in checkup.shared(read_prepared) if p.is_here and p.seconds >= FORGOTTEN_SECONDS]
    if not old:
        return
    gids, oldest = [prepared.gid for prepared in old], old[0]
    names = listed([quote_string(gid) for gid in gids], EXAMPLES)
    if len(old) == 1:
        message = f"The prepared transaction {names} has been open for {lasting(oldest.seconds)}."
    else:
        message = (
            f"Prepared transactions have been open for up to {lasting(oldest.seconds)}: {names}."
        )
    evidence = {"gids": gids, "seconds": oldest.seconds}
    finding = Finding(FORGOTTEN, message, evidence, next_step=oldest.remedy.advice)
    yield blame(checkup, finding, [("prepared", gid) for gid in gids])


CHECK = Check("prepared transactions", (FORGOTTEN,), Harm.SLOWNESS, run, GROUP)
