"""s-m-r-t's migrations that failed, did not finish or were rolled back."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.migrations.progress import State
from smrt_diag.smrt.system_tables.migrations import SmrtProgress
from smrt_diag.smrt.system_tables.tables import MIGRATIONS
from smrt_diag.text.wording import counted

FAILED = Code(
    "migration_failed",
    "error",
    "A migration failed, so the database may lack what the code expects.",
    "Fix the cause in its error, then run `smrt db:migrate` again.",
)
UNFINISHED = Code(
    "migration_unfinished",
    "warning",
    "A migration is recorded as started or queued, and has not finished.",
    "If no deploy is under way it was interrupted: run `smrt db:migrate` again.",
)
ROLLED_BACK = Code(
    "migration_rolled_back",
    "info",
    "A migration was rolled back and has not been applied again.",
    "Run `smrt db:migrate` if the code still expects it.",
)

_CODES = {
    State.FAILED: FAILED,
    State.RUNNING: UNFINISHED,
    State.PENDING: UNFINISHED,
    State.ROLLED_BACK: ROLLED_BACK,
}


def run(checkup: Checkup) -> Results:
    progress = SmrtProgress(checkup.reader)
    yield from progress.counts.gaps()
    for state, code in _CODES.items():
        total, migrations = progress.unapplied(state)
        for migration in migrations:
            finding = Finding(code, migration.story, {"migration": migration.evidence})
            checkup.clues.unapplied.append((migration, finding))
            yield finding
        if more := total - len(migrations):
            message = f"{counted(more, 'more migration', 'is', 'are')} in that state"
            yield Finding(code, message, {"count": more})


CHECK = Check(
    "s-m-r-t migrations",
    (FAILED, UNFINISHED, ROLLED_BACK),
    Harm.WRONG_SCHEMA,
    run,
    tables=(MIGRATIONS.name,),
)
