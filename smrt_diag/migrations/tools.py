"""`migration-status`."""

from pathlib import Path
from typing import Any, Unpack

from smrt_diag.migrations.results import MigrationStatus
from smrt_diag.migrations.table import HISTORIES, SMRT
from smrt_diag.rows.answers import answer
from smrt_diag.rows.arguments import NAME_KEYS, Status
from smrt_diag.rows.reader import MissingTableError, RowReader
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Cursor, DatabaseArguments, Limit
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool

_LISTS = ("latest", "failed", "unfinished", "alembic.pending")


@tool(verbatim=NAME_KEYS)
def migration_status(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    **database: Unpack[DatabaseArguments],
) -> Answer[MigrationStatus]:
    """Which migrations ran, failed or are still to run.

    Gives s-m-r-t's completed, failed and unfinished migrations with their errors, and for Alembic
    the current revisions, heads and pending revisions. It does not compare schemas:
    runtime-schema-diff does.
    """
    pager = Pager(limit, cursor, _LISTS)
    # With no history at all, the answer names s-m-r-t's table, as s-m-r-t's own tool does.
    return answer(database, SMRT.tables[0], lambda reader, root: _read(reader, root, pager, status))


def _read(reader: RowReader, root: Path, pager: Pager, status: str | None) -> dict[str, Any]:
    of_tools: dict[str, Any] = {}
    for history in HISTORIES:
        if progress := history.progress(reader, root):
            of_tools |= progress.status(pager, status)
    if not of_tools:
        raise MissingTableError("no migration tool is in use")
    empty: dict[str, Any] = {
        "summary": None,
        "latest": [],
        "failed": [],
        "unfinished": [],
        "alembic": None,
    }
    return {**empty, **of_tools, **pager.footer()}
