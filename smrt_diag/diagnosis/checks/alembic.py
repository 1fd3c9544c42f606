"""Alembic: revisions that are pending or unknown, and a history with several heads."""

from smrt_diag.codes import Code
from smrt_diag.connection.provenance import LIVE_DATABASE, STATIC
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.migrations.histories.alembic import read_progress
from smrt_diag.migrations.progress import State
from smrt_diag.text.wording import counted, with_rest

PENDING = Code(
    "alembic_pending",
    "error",
    "The project has Alembic revisions that the database has not been upgraded to.",
    "Run `alembic upgrade heads`.",
)
MULTIPLE_HEADS = Code(
    "alembic_multiple_heads",
    "warning",
    "The Alembic history has several heads, so `alembic upgrade head` refuses to run.",
    "Run `alembic merge heads`, or give each intended branch a label.",
)
UNKNOWN_REVISION = Code(
    "alembic_unknown_revision",
    "error",
    "The database is stamped with a revision that no file has, so Alembic refuses to run.",
    "Check out the code that migrated this database, or restore the revision's file.",
)

_BOTH = f"{LIVE_DATABASE} and {STATIC}"


def run(checkup: Checkup) -> Results:
    progress = read_progress(checkup.reader, checkup.context.root)
    if progress is None:
        raise NotApplicableError
    heads = progress.heads or []
    evidence = {"current": progress.stamps, "heads": heads}
    if progress.unknown:
        message = f"the database is at revision {', '.join(progress.unknown)}, which no file has"
        yield Finding(UNKNOWN_REVISION, message, evidence, provenance=_BOTH)
    total, pending = progress.unapplied(State.PENDING)
    if total:
        shown = pending[:EXAMPLES]
        finding = Finding(
            PENDING,
            f"{counted(total, 'Alembic revision', 'is', 'are')} not applied",
            {**evidence, "count": total, "examples": [revision.evidence for revision in shown]},
            with_rest([revision.name for revision in shown], total),
            _BOTH,
        )
        own_finding = finding if total == 1 else None
        checkup.clues.unapplied += [(revision, own_finding) for revision in pending]
        yield finding
    if progress.graph and progress.graph.has_unlabelled_heads:
        titles = [progress.graph.files[head].title for head in heads[:EXAMPLES]]
        message = f"the Alembic history has {len(heads)} heads"
        details = with_rest(titles, len(heads))
        yield Finding(MULTIPLE_HEADS, message, evidence, details, STATIC, harm=Harm.LEFTOVER)


CHECK = Check("Alembic", (PENDING, MULTIPLE_HEADS, UNKNOWN_REVISION), Harm.WRONG_SCHEMA, run)
