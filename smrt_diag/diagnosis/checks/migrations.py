"""Any migration tool's history: what failed, is pending, was edited, is skipped or is unknown."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from smrt_diag.codes import Code
from smrt_diag.codes.migrations import MIGRATION_FAILED
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import LIVE_DATABASE, STATIC
from smrt_diag.diagnosis.check import EXAMPLES, Check, Finding, Harm, NotApplicableError, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.migrations.finding import named_folders, project_standing
from smrt_diag.migrations.records import HISTORY_TABLE_NAMES
from smrt_diag.migrations.standing import UnreadableHistoryError
from smrt_diag.migrations.table import HISTORIES
from smrt_diag.model import Unchecked
from smrt_diag.rows.reader import RowReader
from smrt_diag.text.wording import counted, with_rest

if TYPE_CHECKING:
    from smrt_diag.migrations.standing import Standing

PENDING = Code(
    "migration_pending",
    "error",
    "The project has migrations that the database has not been given.",
    "Apply them with the project's migration tool.",
)
EDITED = Code(
    "migration_edited",
    "error",
    "A migration's file changed after it was applied, so a new database may differ from this one.",
    "Restore the file as it was applied, and put the change into a new migration.",
)
SKIPPED = Code(
    "migration_skipped",
    "error",
    "A migration is older than one that is applied, so its tool will never run it here.",
    "Move its statements into a new migration, written so that it is safe where they have run.",
)
UNKNOWN = Code(
    "migration_unknown",
    "warning",
    "The database has migrations that no file has, so it is ahead of this checkout.",
    "Check out the code that migrated this database, or restore the files.",
)

_NAME = "migrations"


def run(checkup: Checkup) -> Results:
    is_in_use = False
    try:
        for standing in standings(checkup.context, checkup.reader):
            is_in_use = True
            yield from _findings(standing)
            if standing.pending is None:
                checkup.remark(f"{standing.without_files()['message']}.")
    except UnreadableHistoryError as error:
        if error.reason != "no-grant":
            raise
        yield Unchecked(_NAME, str(error))
        return
    if not is_in_use:
        raise NotApplicableError


def standings(
    context: Context, reader: RowReader, *, with_own_checks: bool = False
) -> Iterator["Standing"]:
    """Yield how the database stands with each tool, by default but those with their own check."""
    session, root = reader.session, context.code_root
    for history in HISTORIES:
        is_wanted = with_own_checks or not history.has_own_check
        progress = history.progress(reader, root) if is_wanted else None
        if progress and (standing := progress.standing()):
            yield standing
    live = session.outline(HISTORY_TABLE_NAMES)
    named = named_folders(context)
    if standing := project_standing(session, live, root, session.dialect.name, named):
        yield standing


def _findings(standing: "Standing") -> Results:
    tool = standing.tool
    history = next(history for history in HISTORIES if history.tool == tool)
    for name in standing.failed:
        error = standing.errors.get(name)
        record = f", clear the record with `{history.repair}`" if history.repair else ""
        yield Finding(
            MIGRATION_FAILED,
            f"{tool} migration {name} failed, or is still running"
            + (f": {error}" if error else ""),
            {"tool": tool, "table": standing.table, "migration": name, "error": error},
            next_step=f"If no deploy is under way, fix the cause and undo what it left half "
            f"done{record}, then run `{history.command}`.",
        )
    if standing.pending:
        finding = _finding(PENDING, standing, standing.pending, ("is", "are"), "not applied")
        yield finding._replace(next_step=f"Run `{history.command}`.")
    if standing.edited:
        yield _finding(EDITED, standing, standing.edited, ("was", "were"), "edited after running")
    if standing.skipped:
        yield _finding(SKIPPED, standing, standing.skipped, ("is", "are"), "passed over")
    if standing.ahead:
        yield _finding(UNKNOWN, standing, standing.ahead, ("is", "are"), "applied, without a file")


def _finding(
    code: Code, standing: "Standing", names: Sequence[str], verbs: tuple[str, str], rest: str
) -> Finding:
    examples = list(names[:EXAMPLES])
    return Finding(
        code,
        f"{counted(len(names), f'{standing.tool} migration', *verbs)} {rest}",
        {"tool": standing.tool, "table": standing.table, "count": len(names), "examples": examples},
        with_rest(examples, len(names)),
        f"{LIVE_DATABASE} and {STATIC}",
    )


CHECK = Check(_NAME, (MIGRATION_FAILED, PENDING, EDITED, SKIPPED, UNKNOWN), Harm.WRONG_SCHEMA, run)
