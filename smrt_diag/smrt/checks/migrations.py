"""s-m-r-t's migrations that failed, did not finish or were rolled back."""

from smrt_diag.codes import Code
from smrt_diag.codes.migrations import MIGRATION_FAILED
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.migrations.progress import State
from smrt_diag.smrt.system_tables.migrations import SmrtProgress
from smrt_diag.smrt.system_tables.tables import MIGRATIONS
from smrt_diag.text.wording import counted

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

_AFTER_A_FAILURE = "Fix the cause in its error, then run `smrt db:migrate` again."
_CODES = {
    State.FAILED: MIGRATION_FAILED,
    State.RUNNING: UNFINISHED,
    State.PENDING: UNFINISHED,
    State.ROLLED_BACK: ROLLED_BACK,
}


def run(checkup: Checkup) -> Results:
    progress = SmrtProgress(checkup.reader)
    yield from progress.counts.gaps()
    for state, code in _CODES.items():
        total, migrations = progress.unapplied(state)
        step = _AFTER_A_FAILURE if state is State.FAILED else None
        for migration in migrations:
            evidence = {"migration": migration.evidence}
            finding = Finding(code, migration.story, evidence, next_step=step)
            checkup.clues.unapplied.append((migration, finding))
            yield finding
        if more := total - len(migrations):
            message = f"{counted(more, 'more migration', 'is', 'are')} in that state"
            yield Finding(code, message, {"count": more}, next_step=step)


CHECK = Check(
    "s-m-r-t migrations",
    (MIGRATION_FAILED, UNFINISHED, ROLLED_BACK),
    Harm.WRONG_SCHEMA,
    run,
    tables=(MIGRATIONS.name,),
)
