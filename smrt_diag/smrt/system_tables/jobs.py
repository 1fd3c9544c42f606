"""Jobs and their workers."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from smrt_diag.codes import readers
from smrt_diag.rows.counts import StatusCounts, count_statuses
from smrt_diag.rows.listing import Listing, page_of
from smrt_diag.rows.live_table import Expression, LiveTable, unless
from smrt_diag.rows.reader import AbsentError, RowReader
from smrt_diag.rows.values import MINUTE
from smrt_diag.smrt.system_tables.results import JobSummary
from smrt_diag.smrt.system_tables.tables import JOB_EVENTS, JOBS, WORKERS
from smrt_diag.tools.paging import Pager

SILENCE = 5 * MINUTE  # a running job's heartbeat is renewed every 30 seconds


class JobSurvey(NamedTuple):
    jobs: StatusCounts
    workers: Listing | None


def survey_jobs(reader: RowReader) -> JobSurvey:
    """Count the jobs and workers, and mark the stuck, the failed and the dead."""
    table = reader.table(JOBS)
    jobs = count_statuses(table, "run_at")
    workers = reader.secondary(WORKERS.name, lambda: _survey_workers(reader))
    jobs.look_for("stuck", "running", lambda: _is_abandoned(table, workers))
    jobs.look_for("failed", "failed")
    return JobSurvey(jobs, workers)


def job_health(reader: RowReader, pager: Pager, status: str | None) -> dict[str, Any]:
    jobs, workers = survey_jobs(reader)
    if reader.pinned:
        workers = None
        message = "workers serve every tenant, so they are left out"
        reader.note(readers.TENANT_SCOPE_UNAVAILABLE.diagnostic(message))
    dead = workers.problems.get("dead") if workers else None
    summary: JobSummary = {
        **jobs.summary(),
        "failed": jobs.with_status("failed"),
        "stuck": jobs.with_problem("stuck"),
        "eventCount": reader.secondary(JOB_EVENTS.name, lambda: _count_events(reader)),
        "liveWorkers": workers.total - dead.size if workers and dead else None,
        "deadWorkers": dead.size if dead else None,
    }
    return {
        "summary": summary,
        "jobs": page_of(pager, "jobs", jobs.listing, status),
        "workers": page_of(pager, "workers", workers),
        **pager.footer(),
    }


def is_alive(workers: LiveTable) -> Expression:
    return workers.instant("lease_expires_at") > workers.reader.now


def _survey_workers(reader: RowReader) -> Listing:
    table = reader.table(WORKERS)
    workers = Listing(table, "heartbeat_at", sa.true(), table.count())
    workers.look_for("dead", None, lambda: unless(is_alive(table)))
    return workers


def _is_abandoned(jobs: LiveTable, workers: Listing | None) -> Expression:
    """The job's worker is dead, or is not on record and has gone silent."""
    reader = jobs.reader
    silent = unless(jobs.instant("worker_heartbeat") >= reader.now - SILENCE)
    if not reader.has(WORKERS) or (workers and reader.lacks(WORKERS, "lease_expires_at")):
        return silent  # an app from before leases
    if workers is None:
        raise AbsentError(f"{WORKERS.name} cannot be read")
    table, worker = workers.table, jobs.text("worker_id")
    on_record = table.select(table.text("worker_id"))
    has_live_worker = worker.in_(on_record.where(is_alive(table)))
    return unless(has_live_worker) & (worker.in_(on_record) | silent)


def _count_events(reader: RowReader) -> int:
    events = reader.table(JOB_EVENTS)
    # Even WHERE true keeps SQLite from its quick way of counting a table.
    return events.count(events.of_tenant()) if reader.tenant else events.count()
