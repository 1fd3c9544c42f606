"""The six readers of s-m-r-t's system tables, and the doctor."""

from typing import Annotated, Unpack

from pydantic import BeforeValidator, Field

from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.results import Diagnosis
from smrt_diag.smrt.system_tables import results
from smrt_diag.smrt.system_tables.tables import (
    CHANGES,
    DISPATCHES,
    JOBS,
    MIGRATIONS,
    RETIRED_REGISTRY,
    SCHEDULES,
)
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import HOST_ONLY, Cursor, DatabaseArguments, Limit, SchemaArguments
from smrt_diag.tools.tool import tool

_VERBATIM = ("nextCursor", "displayUrl", "tableName", "missingColumns", "table", "id", "workerId")
_NO_NUL = r"^[^\x00]*$"


def _round_down(value: object) -> object:
    return value // 1 if isinstance(value, float) else value


Status = Annotated[
    str | None,
    Field(description="List only rows with this status. Counts stay whole.", pattern=_NO_NUL),
]
TenantId = Annotated[
    str | None, Field(description="Count and list only this tenant's rows.", pattern=_NO_NUL)
]
TenantPinned = Annotated[bool, HOST_ONLY]


@tool(verbatim=(*_VERBATIM, "code", "description", "sql"))
def doctor(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    activity: Annotated[
        bool, Field(description="Add counts of jobs by outcome over time.")
    ] = False,
    **arguments: Unpack[SchemaArguments],
) -> Answer[Diagnosis]:
    """Start here when something is wrong and you do not know what.

    Runs every check (schema drift, migrations, jobs, schedules, dispatches, stored class names
    and the engine's own) and returns findings ranked by harm, each with evidence and a next step.
    `unchecked` lists what could not be checked. Works on any database, s-m-r-t or not.
    """
    from smrt_diag.diagnosis.examine import examine
    from smrt_diag.rows.listing import Pager

    return examine(Context(**arguments), Pager(limit, cursor, ("findings",)), activity)


@tool(verbatim=_VERBATIM)
def migration_status(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.MigrationStatus]:
    """Which migrations ran, failed or are still to run.

    Gives s-m-r-t's completed, failed and unfinished migrations with their errors, and for Alembic
    the current revisions, heads and pending revisions. It does not compare schemas:
    runtime-schema-diff does.
    """
    from smrt_diag.migrations import status as migrations
    from smrt_diag.rows import listing
    from smrt_diag.smrt.system_tables import answers

    pager = listing.Pager(limit, cursor, migrations.LISTS)
    return answers.answer(
        database,
        MIGRATIONS,
        lambda reader, root: migrations.migration_status(reader, root, pager, status),
    )


@tool(verbatim=_VERBATIM)
def job_health(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    tenant_id: TenantId = None,
    tenant_pinned: TenantPinned = False,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.JobHealth]:
    """Background jobs and their workers: counts by status, then the rows.

    Stuck jobs come first, then failed ones with their errors, then the newest; dead workers come
    before live ones. Arguments and results of jobs are never read.
    """
    from smrt_diag.rows import listing
    from smrt_diag.smrt.system_tables import answers, jobs

    pager = listing.Pager(limit, cursor, ("jobs", "workers"))
    return answers.answer(
        database,
        JOBS,
        lambda reader, _: jobs.job_health(reader, pager, status),
        answers.tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=_VERBATIM)
def schedule_health(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    tenant_id: TenantId = None,
    tenant_pinned: TenantPinned = False,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.ScheduleHealth]:
    """Cron schedules of agents, and why one does not fire.

    Schedules with a bad cron or zone, in error, never firing, overdue or failing come first, each
    marked in `problem`; the rest follow by next run.
    """
    from smrt_diag.rows import listing
    from smrt_diag.smrt.system_tables import answers, schedules

    pager = listing.Pager(limit, cursor, ("schedules",))
    return answers.answer(
        database,
        SCHEDULES,
        lambda reader, _: schedules.schedule_health(reader, pager, status),
        answers.tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=_VERBATIM)
def dispatch_health(
    *,
    limit: Limit = 50,
    cursor: Cursor = None,
    status: Status = None,
    tenant_id: TenantId = None,
    tenant_pinned: TenantPinned = False,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.DispatchHealth]:
    """Messages between agents (dispatches) and the subscriptions that receive them.

    Dispatches that are stuck in processing, failed or have no subscriber come first, each marked
    in `problem`. Payloads are never read.
    """
    from smrt_diag.rows import listing
    from smrt_diag.smrt.system_tables import answers, dispatches

    pager = listing.Pager(limit, cursor, ("dispatches", "subscriptions"))
    return answers.answer(
        database,
        DISPATCHES,
        lambda reader, _: dispatches.dispatch_health(reader, pager, status),
        answers.tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=_VERBATIM)
def recent_changes(
    *,
    since: Annotated[
        int | None,
        BeforeValidator(_round_down),
        Field(ge=0, lt=2**63, description="`cursor` of the previous call. Default: the newest."),
    ] = None,
    tables: Annotated[
        list[Annotated[str, Field(pattern=_NO_NUL)]] | None,
        Field(description="Only these tables, by exact name.", max_length=1000),
    ] = None,
    tenant_id: Annotated[TenantId, Field(description="Only this tenant's and global rows.")] = None,
    tenant_pinned: TenantPinned = False,
    limit: Limit = 200,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.RecentChanges]:
    """Which rows the app created, updated or deleted: table, row id and time, never the values.

    Without `since`, the newest changes; with it, those after that cursor. Oldest first either way.
    Credential tables are never shown.
    """
    from smrt_diag.smrt.system_tables import answers, changes

    query = changes.FeedQuery(since, tables or (), limit)
    return answers.answer(
        database,
        CHANGES,
        lambda reader, root: changes.recent_changes(reader, root, query),
        answers.tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=(*_VERBATIM, "checked"))
def registry_drift(
    *, limit: Limit = 50, cursor: Cursor = None, **database: Unpack[DatabaseArguments]
) -> Answer[results.RegistryDrift]:
    """Class names that jobs, schedules and rows hold but the code no longer has.

    Use it after renaming or removing an s-m-r-t class. For tables and columns, use
    runtime-schema-diff.
    """
    from smrt_diag.rows import listing
    from smrt_diag.smrt.system_tables import answers, stored_classes

    pager = listing.Pager(limit, cursor, ("unknownClasses",))
    return answers.answer(
        database,
        RETIRED_REGISTRY,
        lambda reader, root: stored_classes.registry_drift(reader, root, pager),
    )
