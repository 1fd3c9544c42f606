"""The tools that read s-m-r-t's system tables.

Their readers import SQLAlchemy, so each is imported only when its tool is called.
"""

from typing import Annotated, Unpack

from pydantic import Field

from smrt_diag.rows.answers import answer, tenant_of
from smrt_diag.rows.arguments import NAME_KEYS, Status, TenantId, TenantPinned
from smrt_diag.smrt.system_tables import results
from smrt_diag.smrt.system_tables.job_groups import with_jobs_grouped
from smrt_diag.smrt.system_tables.tables import (
    CHANGES,
    DISPATCHES,
    JOBS,
    RETIRED_REGISTRY,
    SCHEDULES,
)
from smrt_diag.tools.answer import Answer
from smrt_diag.tools.arguments import Argument, Cursor, DatabaseArguments, Limit
from smrt_diag.tools.paging import Pager
from smrt_diag.tools.tool import tool

_NO_NUL = r"^[^\x00]*$"


def _feed_position(number: float) -> int:
    if not 0 <= number < 2**63:
        raise ValueError("give a `cursor` of this tool, which is a whole number from 0 on")
    return int(number)


@tool(verbatim=NAME_KEYS, condense=with_jobs_grouped)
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
    from smrt_diag.smrt.system_tables import jobs

    pager = Pager(limit, cursor, ("jobs", "workers"))
    return answer(
        database,
        JOBS.name,
        lambda reader, _: jobs.job_health(reader, pager, status),
        tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=NAME_KEYS)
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
    from smrt_diag.smrt.system_tables import schedules

    pager = Pager(limit, cursor, ("schedules",))
    return answer(
        database,
        SCHEDULES.name,
        lambda reader, _: schedules.schedule_health(reader, pager, status),
        tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=NAME_KEYS)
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
    from smrt_diag.smrt.system_tables import dispatches

    pager = Pager(limit, cursor, ("dispatches", "subscriptions"))
    return answer(
        database,
        DISPATCHES.name,
        lambda reader, _: dispatches.dispatch_health(reader, pager, status),
        tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=NAME_KEYS)
def recent_changes(
    *,
    since: Annotated[
        int | None,
        Argument(
            "`cursor` of the previous call. Default: the newest.",
            rule=_feed_position,
            accepts=int | float | None,
            json_schema=lambda: {"minimum": 0, "type": "integer"},
        ),
    ] = None,
    tables: Annotated[
        list[Annotated[str, Field(pattern=_NO_NUL)]] | None,
        Field(description="Only these tables, by exact name.", max_length=1000),
    ] = None,
    tenant_id: Annotated[TenantId, Argument("Only this tenant's and global rows.")] = None,
    tenant_pinned: TenantPinned = False,
    limit: Limit = 200,
    **database: Unpack[DatabaseArguments],
) -> Answer[results.RecentChanges]:
    """Which rows the app created, updated or deleted: table, row id and time, never the values.

    Without `since`, the newest changes; with it, those after that cursor. Oldest first either way.
    Credential tables are never shown.
    """
    from smrt_diag.smrt.system_tables import changes

    query = changes.FeedQuery(since, tables or (), limit)
    return answer(
        database,
        CHANGES.name,
        lambda reader, root: changes.recent_changes(reader, root, query),
        tenant_of(tenant_id, tenant_pinned),
    )


@tool(verbatim=(*NAME_KEYS, "checked"))
def registry_drift(
    *, limit: Limit = 50, cursor: Cursor = None, **database: Unpack[DatabaseArguments]
) -> Answer[results.RegistryDrift]:
    """Class names that jobs, schedules and rows hold but the code no longer has.

    Use it after renaming or removing an s-m-r-t class. For tables and columns, use
    runtime-schema-diff.
    """
    from smrt_diag.smrt.system_tables import stored_classes

    pager = Pager(limit, cursor, ("unknownClasses",))
    return answer(
        database,
        RETIRED_REGISTRY.name,
        lambda reader, root: stored_classes.registry_drift(reader, root, pager),
    )
