"""What the tools that list rows share: opening the database, and saying why there is no answer."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from smrt_diag.codes import calls, readers
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import DatabaseHeader, not_connected
from smrt_diag.errors import ArgumentError, ConnectError, ReadError
from smrt_diag.rows.reader import MissingTableError, RowReader, Tenant
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import DatabaseArguments

Read = Callable[[RowReader, Path], Mapping[str, Any]]


def tenant_of(tenant_id: str | None, pinned: bool) -> Tenant | None:
    if tenant_id and tenant_id.strip():
        return Tenant(tenant_id.strip(), pinned)
    if pinned:
        raise ArgumentError("tenantId: a call that is pinned to a tenant needs one")
    return None


def answer(
    database: DatabaseArguments, table: str, read: Read, tenant: Tenant | None = None
) -> Answer[Any]:
    """Run `read` on one snapshot of the database. `table` is named if it cannot answer."""
    context = Context(**database)
    root = context.root
    try:
        with context.connect() as session:
            reader = RowReader(session, tenant)
            return _read(context.header(session), table, reader, lambda: read(reader, root))
    except ConnectError as error:
        if error.reason is None:
            raise
        data = {**not_connected(), **_unavailable(table, error.reason)}
        return Answer(ok=False, diagnostics=[error.diagnostic()], data=data)


def _read(
    header: DatabaseHeader, table: str, reader: RowReader, read: Callable[[], Mapping[str, Any]]
) -> Answer[Any]:
    if reader.session.is_snapshot:
        reader.note(calls.DATABASE_SNAPSHOT.diagnostic(calls.DATABASE_SNAPSHOT.meaning))
    try:
        body = read()
    except MissingTableError:
        reason, cause = "table-missing", "the database has no such table"
    except ReadError as error:
        reason, cause = error.reason, str(error)
    else:
        if "reason" not in body:
            body = {"available": True, "schemaBehind": reader.schema_behind, **body}
        return Answer(diagnostics=reader.diagnostics, data={**header, **body})
    return Answer(
        ok=reason == "table-missing",
        diagnostics=[readers.unavailable(table, reason, cause)],
        data={**header, **_unavailable(table, reason)},
    )


def _unavailable(table: str, reason: str) -> dict[str, Any]:
    return {"available": False, "reason": reason, "tableName": table}
