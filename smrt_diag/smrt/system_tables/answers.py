"""What the six readers share: opening the database, and saying why there is no answer."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from smrt_diag.codes import calls, readers
from smrt_diag.connection.provenance import DatabaseHeader, not_connected
from smrt_diag.connection.resolve import NotConfigured, Resolved, limits_for, resolve_database
from smrt_diag.connection.settings import project_root
from smrt_diag.envelope import Envelope
from smrt_diag.errors import ArgumentError, ConnectError, ReadError
from smrt_diag.rows.reader import MissingTableError, Reader, Tenant
from smrt_diag.smrt.system_tables.tables import TableSpec
from smrt_diag.tools.arguments import DatabaseArguments

Read = Callable[[Reader, Path], Mapping[str, Any]]


def tenant_of(tenant_id: str | None, pinned: bool) -> Tenant | None:
    if tenant_id and tenant_id.strip():
        return Tenant(tenant_id.strip(), pinned)
    if pinned:
        raise ArgumentError("tenantId: a call that is pinned to a tenant needs one")
    return None


def locate(database: DatabaseArguments) -> tuple[Path, Resolved | NotConfigured]:
    root = project_root(database.get("project"))
    return root, resolve_database(
        root,
        db_url=database.get("db_url"),
        db_type=database.get("db_type"),
        env_file=database.get("env_file"),
    )


def answer(
    database: DatabaseArguments, main: TableSpec, read: Read, tenant: Tenant | None = None
) -> Envelope[Any]:
    """Run `read` on one snapshot of the project's database."""
    root, resolved = locate(database)
    if isinstance(resolved, NotConfigured):
        return Envelope(diagnostics=[resolved.diagnostic], data=not_connected())
    try:
        with resolved.open(limits_for(database.get("timeout"))) as session:
            reader = Reader(session, tenant)
            return _read(resolved.header(session), main, reader, lambda: read(reader, root))
    except ConnectError as error:
        if error.reason is None:
            raise
        data = {**not_connected(), **_unavailable(main, error.reason)}
        return Envelope(ok=False, diagnostics=[error.diagnostic()], data=data)


def _read(
    header: DatabaseHeader, main: TableSpec, reader: Reader, read: Callable[[], Mapping[str, Any]]
) -> Envelope[Any]:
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
        return Envelope(diagnostics=reader.diagnostics, data={**header, **body})
    return Envelope(
        ok=reason == "table-missing",
        diagnostics=[readers.unavailable(main.name, reason, cause)],
        data={**header, **_unavailable(main, reason)},
    )


def _unavailable(table: TableSpec, reason: str) -> dict[str, Any]:
    return {"available": False, "reason": reason, "tableName": table.name}
