"""Findings about migrations, and the ones that may account for a missing table or column."""

from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.codes import migrations as codes
from smrt_diag.connection.provenance import LIVE_DATABASE, STATIC
from smrt_diag.diagnosis.checkup import EXAMPLES, Checkup, first_line
from smrt_diag.diagnosis.results import Finding
from smrt_diag.migrations.alembic_revisions import RevisionFile
from smrt_diag.migrations.alembic_status import describe_revision, survey_alembic
from smrt_diag.migrations.status import survey_migrations
from smrt_diag.rows.reader import MissingTableError, Reader
from smrt_diag.text.wording import counted, with_rest

_MOST_FINDINGS = 10
_STATES = {
    "failed": (codes.MIGRATION_FAILED, "failed"),
    "running": (codes.MIGRATION_UNFINISHED, "has not finished"),
    "pending": (codes.MIGRATION_UNFINISHED, "has not started"),
    "rolled-back": (codes.MIGRATION_ROLLED_BACK, "was rolled back"),
}
_MIGRATE, _UPGRADE = "Run `smrt db:migrate` again", "Run `alembic upgrade heads`"
_BOTH = f"{LIVE_DATABASE} and {STATIC}"


class Unapplied(NamedTuple):
    """A migration whose changes the database does not have."""

    state: str  # a record's problem, or "revision" for Alembic's
    story: str  # such as "migration 0003 failed 2 hours ago: ..."
    text: str  # in which it may name a table or column
    remedy: str  # a sentence without its full stop
    evidence: dict[str, Any]
    finding: Finding | None  # the finding that is about nothing else


def check_migrations(checkup: Checkup, reader: Reader) -> list[Unapplied]:
    migrations = survey_migrations(reader)
    checkup.gaps_of(migrations)
    unapplied = []
    for problem, (code, state) in _STATES.items():
        total, rows = migrations.cases(problem, _MOST_FINDINGS)
        for row in rows:
            message = f"migration {row['name'] or row['id']} {state}"
            when = checkup.ago(row["rolledBackAt"] or row["appliedAt"])
            when = when if problem in ("failed", "rolled-back") else f"(recorded {when})"
            error = f": {first_line(row['errorMessage'])}" if row["errorMessage"] else ""
            story = f"{message} {when}{error}"
            finding = checkup.find(code, story, [], {"migration": row})
            text = " ".join(row[key] or "" for key in ("name", "errorMessage", "sourceFile"))
            unapplied.append(Unapplied(problem, story, text, _MIGRATE, row, finding))
        if more := total - len(rows):
            message = f"{counted(more, 'more migration', 'is', 'are')} in that state"
            checkup.find(code, message, [], {"count": more})
    return unapplied


def check_alembic(checkup: Checkup, reader: Reader, root: Path) -> list[Unapplied]:
    survey = survey_alembic(reader, root)
    if survey is None:
        raise MissingTableError("the project does not use Alembic")
    heads = list(survey.graph.heads) if survey.graph else []
    evidence = {"current": survey.stamps, "heads": heads}
    if survey.unknown:
        message = f"the database is at revision {', '.join(survey.unknown)}, which no file has"
        checkup.find(codes.ALEMBIC_UNKNOWN_REVISION, message, [], evidence, provenance=_BOTH)
    if survey.graph and survey.graph.has_unlabelled_heads:
        message = f"the Alembic history has {len(heads)} heads"
        lines = with_rest([_title(survey.graph.files[h]) for h in heads[:EXAMPLES]], len(heads))
        checkup.find(codes.ALEMBIC_MULTIPLE_HEADS, message, lines, evidence, provenance=STATIC)
    if not (pending := survey.pending):
        return []
    examples = [describe_revision(file) for file in pending[:EXAMPLES]]
    finding = checkup.find(
        codes.ALEMBIC_PENDING,
        f"{counted(len(pending), 'Alembic revision', 'is', 'are')} not applied",
        with_rest([_title(file) for file in pending[:EXAMPLES]], len(pending)),
        evidence | {"count": len(pending), "examples": examples},
        provenance=_BOTH,
    )
    return [
        Unapplied(
            "revision",
            f"Alembic revision {_title(file)} is not applied",
            file.source,
            _UPGRADE,
            dict(describe_revision(file)),
            finding if len(pending) == 1 else None,
        )
        for file in pending
    ]


def _title(file: RevisionFile) -> str:
    return f"{file.revision} ({file.message})" if file.message else file.revision
