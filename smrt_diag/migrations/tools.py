"""`migration-status`."""

import os
from typing import Annotated, Any, Unpack

from smrt_diag.codes.migrations import MIGRATION_FAILED
from smrt_diag.connection.context import Context
from smrt_diag.errors import ArgumentError
from smrt_diag.migrations.finding import named_folders, project_standing
from smrt_diag.migrations.records import HISTORY_TABLE_NAMES
from smrt_diag.migrations.results import MigrationStatus
from smrt_diag.migrations.standing import Standing
from smrt_diag.migrations.table import HISTORIES, SMRT
from smrt_diag.rows.answers import answer
from smrt_diag.rows.arguments import NAME_KEYS, Status
from smrt_diag.rows.reader import MissingTableError, RowReader
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import AS_STRING, Argument, Cursor, DatabaseArguments, Limit
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool

_LISTS = ("latest", "failed", "unfinished", "alembic.pending")

FolderArgument = Annotated[
    Any, AS_STRING, Argument("The folder of migrations. Default: the project's.")
]


# What `history` has from the database is scrubbed already, and the rest is the files' names.
@tool(verbatim=(*NAME_KEYS, "history"))
def migration_status(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    schema: FolderArgument = None,
    **database: Unpack[DatabaseArguments],
) -> Answer[MigrationStatus]:
    """Which migrations ran, failed or are still to run.

    `history` has the pending, failed, edited, unknown and skipped migrations of Flyway, Prisma,
    Django and the like. Also gives s-m-r-t's migrations with their errors, and Alembic's
    revisions. It does not compare schemas: runtime-schema-diff does.
    """
    pager = Pager(limit, cursor, _LISTS)
    context = Context(**database, schema=schema)
    _refuse_missing_folder(context)
    # With no history at all, the answer names s-m-r-t's table, as s-m-r-t's own tool does.
    return answer(database, SMRT.tables[0], lambda reader, _: _read(reader, context, pager, status))


def _refuse_missing_folder(context: Context) -> None:
    named = context.schema if isinstance(context.schema, list | tuple) else [context.schema]
    for source in (str(source).strip() for source in named if source):
        is_a_path = ":" not in source and source not in ("", "django")
        if is_a_path and not os.path.exists(context.code_root / os.path.expanduser(source)):  # noqa: PTH110, PTH111
            raise ArgumentError("schema: there is no such folder of migrations")


def _read(reader: RowReader, context: Context, pager: Pager, status: str | None) -> dict[str, Any]:
    session, root = reader.session, context.code_root
    progresses = [found for history in HISTORIES if (found := history.progress(reader, root))]
    live = session.outline(HISTORY_TABLE_NAMES)
    of_files = project_standing(session, live, root, session.dialect.name, named_folders(context))
    if not (progresses or of_files):
        raise MissingTableError("no migration tool is in use")
    data: dict[str, Any] = {
        "summary": None,
        "latest": [],
        "failed": [],
        "unfinished": [],
        "alembic": None,
        "history": None,
    }
    for progress in progresses:
        data |= progress.status(pager, status)
    standings = [s for s in (of_files, *(progress.standing() for progress in progresses)) if s]
    if standings:
        # A table without files may be left over from a tool that the project no longer uses.
        chosen = min(standings, key=lambda standing: standing.pending is None)
        data["history"] = chosen.as_json()
        if chosen.pending is None and chosen is of_files:
            reader.note(chosen.without_files())
    for standing in standings:
        _note_failures(reader, standing)
    return {**data, **pager.footer()}


def _note_failures(reader: RowReader, standing: Standing) -> None:
    for name in standing.failed:
        cause = f": {standing.errors[name]}" if name in standing.errors else ""
        diagnostic = MIGRATION_FAILED.diagnostic(f"{standing.tool} migration {name} failed{cause}")
        reader.note({**diagnostic, "severity": "warning"})  # the call itself has not failed
